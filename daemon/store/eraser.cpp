#include "store/eraser.hpp"

#include <fmt/format.h>

namespace jobmill::store {

bool Eraser::is_in(Stretch& without, const char* table, const char* column, engine::Serial job) {
  if (without.below < job && job < without.above) return false;
  Connection& database = books_.database;
  without.below =
      database.number(fmt::format("SELECT max({1}) FROM {0} WHERE {1} <= ?", table, column), job);
  without.above = job;
  if (without.below == job) return true;
  without.above =
      database.number(fmt::format("SELECT min({1}) FROM {0} WHERE {1} > ?", table, column), job);
  if (without.above == 0) without.above = kAboveAll;
  return false;
}

bool Eraser::has_dependents(engine::Serial job) {
  if (!is_in(without_dependents_, "links", "prerequisite", job)) return false;
  slice_.look_at_clock();  // there may be very many
  return true;
}

bool Eraser::is_child(engine::Serial job) {
  return is_in(without_parents_, "children", "job", job);
}

bool Eraser::is_needed(engine::Serial job) {
  const auto finds = [&](const char* sql) { return books_.database.number(sql, job) != 0; };
  if (is_child(job) &&
      finds("SELECT 1 FROM children CROSS JOIN unfinished ON serial = parent WHERE job = ?")) {
    return true;
  }
  // The newest dependents are the likeliest to be unfinished.
  return has_dependents(job) && finds(
                                    "SELECT 1 FROM links CROSS JOIN unfinished ON serial = job "
                                    "WHERE prerequisite = ? ORDER BY job DESC");
}

bool Eraser::is_needed_for_retry(engine::Serial job) {
  const auto finds = [&](const char* sql) { return books_.database.number(sql, job) != 0; };
  if (is_child(job) && finds("SELECT 1 FROM children CROSS JOIN finished ON serial = parent "
                             "WHERE job = ? AND state > 3")) {
    return true;
  }
  return has_dependents(job) && finds(
                                    "SELECT 1 FROM links CROSS JOIN finished ON serial = job "
                                    "WHERE prerequisite = ? AND state > 3");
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
    books_.families.erase_parent(job.serial);
  }
  if (is_child(job.serial)) books_.families.erase_child(job.serial, job.facts.state);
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
