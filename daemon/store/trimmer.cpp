#include "store/trimmer.hpp"

namespace jobmill::store {

void Trimmer::Search::end_round() {
  constexpr Duration kLeastSpent = std::chrono::seconds(1);
  constexpr int kTimesAsLong = 20;
  const Instant until = Clock::now() + kLeastSpent + kTimesAsLong * time_taken;
  *this = {.spent_until = has_found_any ? Instant() : until};
}

std::optional<Trimmer::Part> Trimmer::choose(const Use& use, Searches& searches) {
  const auto has = [&searches](Part part, std::int64_t bytes) {
    return bytes > 0 && searches[part].spent_until <= Clock::now();
  };
  if (has(Part::kTraces, use.traces - use.bytes() / 10)) return Part::kTraces;
  if (has(Part::kSuccesses, use.successes - use.bytes() / 10)) return Part::kSuccesses;
  if (has(Part::kFailures, use.failures)) return Part::kFailures;
  if (has(Part::kSuccesses, use.successes)) return Part::kSuccesses;
  if (has(Part::kTraces, use.traces)) return Part::kTraces;
  return std::nullopt;
}

bool Trimmer::step(Excess excess, Slice slice) {
  bool has_any = false;
  books_.transaction([&] {
    for (const auto& [user, use] : books_.usage.largest_first()) {
      const std::int64_t wanted = std::max(excess.over_limit, excess.over_cap);
      if (wanted <= 0) return;
      if (const std::optional<Part> part = choose(use, searches_[user])) {
        has_any = true;
        trim(user, *part, books_.usage.bytes() - wanted, slice);
        return;
      }
      // Unfinished jobs need all of it, so it is in that user's share, and costs others nothing.
      excess.over_limit -= use.bytes();
    }
  });
  return has_any;
}

void Trimmer::trim(engine::UserId user, Part part, std::int64_t down_to, Slice slice) {
  const Instant start = Clock::now();
  if (part == Part::kTraces) {
    trim_traces(user, down_to, slice);
  } else {
    trim_jobs(user, part, down_to, slice);
  }
  searches_[user][part].time_taken += Clock::now() - start;
}

void Trimmer::trim_traces(engine::UserId user, std::int64_t down_to, Slice& slice) {
  Searches& searches = searches_[user];
  Search& search = searches[Part::kTraces];
  const char* is_theirs = searches.takes_unfinished
                              ? "SELECT 1 FROM unfinished WHERE serial = ? AND user = ?"
                              : "SELECT 1 FROM finished WHERE serial = ? AND user = ?";
  while (!slice.is_over() && books_.usage.bytes() > down_to) {
    const engine::Serial job = next_with_traces(search.cursor);
    if (job == 0) {
      if (searches.takes_unfinished) search.end_round();
      search.cursor = 0;
      searches.takes_unfinished = !searches.takes_unfinished;
      return;
    }
    slice.count();
    if (books_.database.number(is_theirs, job, user) == 0) {
      search.cursor = job;
      continue;
    }
    const std::int64_t before = books_.usage.bytes();
    slice.count(books_.errors.erase(user, job));
    if (books_.output.erase(user, job, slice, before - down_to)) search.cursor = job;
    if (books_.usage.bytes() == before) continue;
    search.has_found_any = true;
    report_[user].trace_bytes += before - books_.usage.bytes();
  }
}

// 0 if there is none.
engine::Serial Trimmer::next_with_traces(engine::Serial after) {
  return books_.database.number(
      "SELECT min(job) FROM (SELECT min(job) AS job FROM output WHERE job > ?1 "
      "UNION ALL SELECT min(job) FROM errors WHERE job > ?1)",
      after);
}

void Trimmer::trim_jobs(engine::UserId user, Part part, std::int64_t down_to, Slice slice) {
  using engine::Filter;
  using enum engine::State;
  Filter filter{.user = user, .states = Filter::bit(kSucceeded)};
  if (part == Part::kFailures) filter.states = Filter::bit(kFailed) | Filter::bit(kCancelled);
  Search& search = searches_[user][part];
  Eraser eraser(books_, slice);
  const auto visit = [&](const FinishedRow& job) {
    if (eraser.is_needed(job.serial)) return Next::kGoOn;
    if (!eraser.erase(job)) return Next::kStopBefore;
    search.has_found_any = true;
    ++report_[user].jobs;
    return books_.usage.bytes() > down_to ? Next::kGoOn : Next::kStopAfter;
  };
  const auto resume_at = walk_finished(books_.database, filter, Direction::kOldestFirst,
                                       search.cursor, eraser.slice(), visit);
  if (resume_at) {
    search.cursor = *resume_at;
  } else {
    search.end_round();
  }
}

}  // namespace jobmill::store
