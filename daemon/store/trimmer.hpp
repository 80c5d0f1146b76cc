// Removes history before its time, when there is too much. It always takes from the user who has
// the most: first output and errors, then successes, and then the other jobs, oldest first. The
// first two keep a tenth each of what that user has, so that the newest stay.
#pragma once

#include "store/eraser.hpp"

namespace jobmill::store {

// What has gone early.
struct Trimmed {
  std::size_t trace_bytes = 0;
  std::size_t jobs = 0;
};

class Trimmer {
 public:
  explicit Trimmer(Books& books) : books_(books) {}

  // By how many bytes the history is over its own limit, and the database over its cap.
  struct Excess {
    std::int64_t over_limit = 0;
    std::int64_t over_cap = 0;
  };

  // One transaction that frees some of that, or looks for some. False if nothing can go. Throws
  // SqlError.
  bool step(Excess excess, Slice slice);

  bool has_report() const { return !report_.empty(); }
  std::map<engine::UserId, Trimmed> take_report() { return std::exchange(report_, {}); }

 private:
  enum class Part { kTraces, kSuccesses, kFailures };

  // A search goes round and round, and is spent for a while after a round that found nothing.
  struct Search {
    engine::Serial cursor = 0;
    bool has_found_any = false;
    Duration time_taken{};  // by this round
    Instant spent_until;

    void end_round();
  };

  struct Searches {
    std::array<Search, 3> by_part;
    bool takes_unfinished = false;  // in the second half of a round for traces

    Search& operator[](Part part) { return by_part.at(static_cast<std::size_t>(part)); }
  };

  static std::optional<Part> choose(const Use& use, Searches& searches);
  void trim(engine::UserId user, Part part, std::int64_t down_to, Slice slice);
  void trim_traces(engine::UserId user, std::int64_t down_to, Slice& slice);
  void trim_jobs(engine::UserId user, Part part, std::int64_t down_to, Slice slice);
  engine::Serial next_with_traces(engine::Serial after);

  Books& books_;
  std::map<engine::UserId, Searches> searches_;
  std::map<engine::UserId, Trimmed> report_;
};

}  // namespace jobmill::store
