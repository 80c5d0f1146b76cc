#include "store/retention.hpp"

#include <algorithm>

namespace jobmill::store {
namespace {

using std::chrono::floor;

constexpr int kRowsInSweepStep = 5000;
constexpr auto kLeastRest = std::chrono::seconds(1);

// Each sweep reads again the old failures that it keeps, so it rests this many times as long.
constexpr int kRestFactor = 50;

WallTime later(WallTime time, Duration by) { return time + floor<WallTime::duration>(by); }

}  // namespace

void Retention::set_limits(const RetentionLimits& limits) {
  limits_ = limits;
  due_ = {};
}

void Retention::jobs_finished(WallTime now) {
  const Duration shortest = std::min(limits_.succeeded, limits_.failed);
  // With a limit on size, any commit may be the one that passes it.
  const WallTime wanted = excess_bytes() > 0 ? now : later(now, shortest);
  next_expiry_ = std::min(next_expiry_, wanted);
  due_ = std::min(due_, std::max(wanted, rest_until_));
}

void Retention::step(WallTime now) {
  due_ = now + kLeastRest;
  bool pass_is_over = false;
  database_.transaction([&] { pass_is_over = sweep_some(now); });
  due_ = {};
  if (!pass_is_over) return;
  cursor_ = 0;
  if (pass_ != Pass::kOthersBySize && excess_bytes() > 0) {
    pass_ = pass_ == Pass::kByAge ? Pass::kSuccessesBySize : Pass::kOthersBySize;
    return;
  }
  pass_ = Pass::kByAge;
  rest_until_ = later(now + kLeastRest, std::exchange(wasted_, {}) * kRestFactor);
  due_ = std::max(std::exchange(next_expiry_, WallTime::max()), rest_until_);
}

// Gives whether the pass is over.
bool Retention::sweep_some(WallTime now) {
  const Instant start = Clock::now();
  const Duration shortest = std::min(limits_.succeeded, limits_.failed);
  const std::int64_t excess = excess_bytes();
  std::int64_t freed = 0;
  std::vector<engine::Serial> doomed;
  int seen = 0;
  for (Query rows = database_.query(
           "SELECT serial, state, created, finished, bytes FROM finished WHERE serial > ?",
           cursor_);
       seen < kRowsInSweepStep && rows.step(); ++seen) {
    const WallTime created = rows.time(2);
    if (pass_ == Pass::kByAge) {
      // Serials rise with the time of creation, so no later job can have expired, unless this one
      // was made under a wrong clock.
      const bool clock_was_right = created <= now + kLeastRest;
      if (clock_was_right && later(created, shortest) > now) {
        next_expiry_ = std::min(next_expiry_, later(created, shortest));
        break;
      }
    } else if (freed >= excess) {
      break;
    }
    cursor_ = rows.integer(0);
    const bool succeeded = static_cast<engine::State>(rows.integer(1)) == engine::State::kSucceeded;
    const WallTime expiry = later(rows.time(3), succeeded ? limits_.succeeded : limits_.failed);
    const bool goes_for_size =
        pass_ == Pass::kOthersBySize || (pass_ == Pass::kSuccessesBySize && succeeded);
    if (expiry > now && !goes_for_size) {
      next_expiry_ = std::min(next_expiry_, expiry);
    } else if (!is_needed(cursor_, succeeded && pass_ == Pass::kByAge)) {
      if (!succeeded) next_expiry_ = now;  // its prerequisites may have been kept for it
      doomed.push_back(cursor_);
      freed += rows.integer(4);
    }
  }
  if (doomed.empty()) {
    wasted_ += Clock::now() - start;
  } else {
    for (const engine::Serial serial : doomed) remove(serial);
    names_.settle();
    database_.run("UPDATE daemon SET finished_bytes = finished_bytes - ?", freed);
    // A little free space is soon used again. More goes back to the system.
    if (database_.number("PRAGMA freelist_count") * 4 > database_.number("PRAGMA page_count")) {
      database_.execute("PRAGMA incremental_vacuum");
    }
  }
  return seen < kRowsInSweepStep;
}

bool Retention::is_needed(engine::Serial serial, bool also_for_retries) {
  if (also_for_retries &&
      database_.number(
          "SELECT 1 FROM links JOIN finished ON serial = job WHERE prerequisite = ? AND state > 3",
          serial) != 0) {
    return true;
  }
  return database_.number(
             "SELECT 1 FROM links JOIN unfinished ON serial = job WHERE prerequisite = ?",
             serial) != 0;
}

void Retention::remove(engine::Serial serial) {
  names_.remove(serial);
  database_.run("DELETE FROM finished WHERE serial = ?", serial);
  database_.run("DELETE FROM output WHERE job = ?", serial);
  database_.run("DELETE FROM links WHERE job = ?", serial);
}

std::int64_t Retention::excess_bytes() {
  return database_.number("SELECT finished_bytes FROM daemon") -
         static_cast<std::int64_t>(std::min<std::size_t>(limits_.max_bytes, INT64_MAX));
}

}  // namespace jobmill::store
