#include "store/eraser.hpp"

namespace jobmill::store {

// Most jobs have none, so it looks once for a whole stretch of them.
bool Eraser::has_dependents(engine::Serial job) {
  auto& [below, above] = without_dependents_;
  if (below < job && job < above) return false;
  Connection& database = books_.database;
  below = database.number("SELECT max(prerequisite) FROM links WHERE prerequisite <= ?", job);
  if (below == job) {
    slice_.look_at_clock();  // there may be very many
    return true;
  }
  above = database.number("SELECT min(prerequisite) FROM links WHERE prerequisite > ?", job);
  if (above == 0) above = kAboveAll;
  return false;
}

bool Eraser::is_needed(engine::Serial job) {
  // The newest dependents are the likeliest to be unfinished.
  return has_dependents(job) && books_.database.number(
                                    "SELECT 1 FROM links CROSS JOIN unfinished ON serial = job "
                                    "WHERE prerequisite = ? ORDER BY job DESC",
                                    job) != 0;
}

bool Eraser::is_needed_for_retry(engine::Serial job) {
  return has_dependents(job) && books_.database.number(
                                    "SELECT 1 FROM links CROSS JOIN finished ON serial = job "
                                    "WHERE prerequisite = ? AND state > 3",
                                    job) != 0;
}

bool Eraser::erase(const FinishedRow& job) {
  Connection& database = books_.database;
  if (job.has_history) {
    while (!books_.output.erase(job.facts.user, job.serial, slice_)) {
      if (slice_.is_over()) return false;
    }
    slice_.count(books_.errors.erase(job.facts.user, job.serial));
    database.run("DELETE FROM output WHERE job = ?", job.serial);
    database.run("DELETE FROM links WHERE job = ?", job.serial);
  }
  books_.usage.count_job(job.facts, job.bytes, -1);
  if (job.has_name) books_.names.remove(job.serial);
  if (job.has_args_apart) database.run("DELETE FROM arguments WHERE job = ?", job.serial);
  database.run("DELETE FROM finished WHERE serial = ?", job.serial);
  slice_.count(job.bytes);
  return true;
}

Deletion Eraser::erase_matching(const engine::Filter& filter, engine::Serial before,
                                engine::Serial least, bool is_dry_run) {
  Deletion deletion;
  bool is_past_least = false;
  const auto visit = [&](const FinishedRow& job) {
    is_past_least = job.serial < least;
    if (is_past_least) return Next::kStopBefore;
    if (is_needed(job.serial)) {
      ++deletion.needed;
      return Next::kGoOn;
    }
    if (!is_dry_run && !erase(job)) return Next::kStopBefore;
    ++deletion.count;
    return Next::kGoOn;
  };
  deletion.resume_at =
      walk_finished(books_.database, filter, Direction::kNewestFirst, before, slice_, visit);
  if (is_past_least) deletion.resume_at.reset();
  return deletion;
}

}  // namespace jobmill::store
