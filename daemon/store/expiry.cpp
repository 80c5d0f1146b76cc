#include "store/expiry.hpp"

#include <algorithm>

namespace jobmill::store {
namespace {

constexpr auto kLeastRest = std::chrono::seconds(1);

// Each sweep reads again the old failures that it keeps, so it rests this many times as long.
constexpr int kRestFactor = 50;

WallTime later(WallTime time, Duration by) {
  return time + std::chrono::floor<WallTime::duration>(by);
}

}  // namespace

void Expiry::set_ages(Duration succeeded, Duration failed) {
  succeeded_ = succeeded;
  failed_ = failed;
  due_ = {};
}

void Expiry::jobs_finished(WallTime now) {
  const WallTime wanted = later(now, std::min(succeeded_, failed_));
  next_expiry_ = std::min(next_expiry_, wanted);
  due_ = std::min(due_, std::max(wanted, rest_until_));
}

void Expiry::step(WallTime now, Slice slice) {
  const Instant start = Clock::now();
  const std::int64_t bytes_before = books_.usage.bytes();
  std::optional<engine::Serial> resume_at;
  has_reached_young_ = false;
  books_.transaction([&] {
    Eraser eraser(books_, slice);
    resume_at = walk_finished(books_.database, {}, Direction::kOldestFirst, cursor_, eraser.slice(),
                              [&](const FinishedRow& job) { return visit(job, now, eraser); });
  });
  if (books_.usage.bytes() == bytes_before) wasted_ += Clock::now() - start;
  if (resume_at && !has_reached_young_) {
    cursor_ = *resume_at;
    due_ = {};
    return;
  }
  cursor_ = 0;
  rest_until_ = later(now + kLeastRest, wasted_ * kRestFactor);
  due_ = std::max(next_expiry_, rest_until_);
  wasted_ = {};
  next_expiry_ = WallTime::max();
}

Next Expiry::visit(const FinishedRow& job, WallTime now, Eraser& eraser) {
  // Serials rise with the time of creation, so no later job can have expired, unless this one was
  // made under a wrong clock.
  const WallTime soonest = later(job.facts.created, std::min(succeeded_, failed_));
  const bool clock_was_right = job.facts.created <= now + kLeastRest;
  if (clock_was_right && soonest > now) {
    next_expiry_ = std::min(next_expiry_, soonest);
    has_reached_young_ = true;
    return Next::kStopBefore;
  }

  const bool succeeded = job.facts.state == engine::State::kSucceeded;
  const WallTime expiry = later(job.finished, succeeded ? succeeded_ : failed_);
  if (expiry > now) {
    next_expiry_ = std::min(next_expiry_, expiry);
    return Next::kGoOn;
  }
  if (eraser.is_needed(job.serial)) return Next::kGoOn;
  if (succeeded && eraser.is_needed_for_retry(job.serial)) return Next::kGoOn;
  if (!succeeded) next_expiry_ = now;  // its prerequisites may have been kept for it
  return eraser.erase(job) ? Next::kGoOn : Next::kStopBefore;
}

}  // namespace jobmill::store
