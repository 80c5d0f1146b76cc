// Whose turn it is, and the limits that hold a lane back. Users take turns. Among one user's jobs
// higher priority goes first, then tasks take turns, then first come.
#pragma once

#include "parts/stations.hpp"

namespace jobmill::engine {

class Turns {
 public:
  // What keeps the lane's jobs from this executor.
  Holdup holdup(const Lane& lane, const Station& station, Instant now) const;
  // Of the lanes that have a job in `queue` and are not held up.
  Lane* next_lane(const Station& station, JobQueue Lane::* queue, Instant now) const;
  void take_turn(const Job& job, const Station& station, Instant now);

  // Notes whether the job ought to be ahead of those that were sent last.
  static void note_queued(const Job& job);
  // A job may start well after it was sent, and the next must keep its distance from that.
  static void note_start(Task& task, Instant time);
  static void note_recall(Task& task) { task.next_start -= task.policy.interval; }
  // When a rate limit next lets a queued job start.
  static Instant next_rate_opening(const Lanes& lanes, Instant now);

  void set_paused(Lanes& lanes, Task* task, bool paused);  // null for all
  bool is_paused(const Task& task) const { return all_are_paused_ || task.is_paused; }

 private:
  std::uint64_t last_turn_ = 0;
  bool all_are_paused_ = false;
};

}  // namespace jobmill::engine
