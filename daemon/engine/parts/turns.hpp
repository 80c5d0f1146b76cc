// The limits that hold a lane back, and the record of turns that Rota goes by.
#pragma once

#include "parts/stations.hpp"

namespace jobmill::engine {

class Turns {
 public:
  // What keeps the lane's jobs from this executor.
  Holdup holdup(const Lane& lane, const Station& station, Instant now) const;
  void take_turn(const Job& job, const Station& station, Instant now);

  // Notes whether the job ought to be ahead of those that were sent last.
  static void note_queued(const Job& job);
  // The same for a job that had been held back, and for the first of each lane that a limit has
  // just let go. Only their priority counts, since these come far more often than newcomers.
  static void note_let_go(const Job& job);
  void note_lifted_limits(Group& group, Instant now) const;
  // By a pause, `concurrency` or `rate`.
  bool is_limited(const Task& task, Instant now) const;
  // When a rate limit next lets a queued job start.
  static Instant next_rate_opening(const Group& group, Instant now);

  void set_paused(Lanes& lanes, Task* task, bool paused);  // null for all
  bool all_are_paused() const { return all_are_paused_; }
  bool is_paused(const Task& task) const { return all_are_paused_ || task.is_paused; }

 private:
  std::uint64_t last_turn_ = 0;
  bool all_are_paused_ = false;
};

}  // namespace jobmill::engine
