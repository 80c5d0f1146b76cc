// An accepted job's way to the queue: at first, and again after each attempt that did not end it.
#pragma once

#include <random>

#include "flows/outcomes.hpp"

namespace jobmill::engine {

class Waiting {
 public:
  Waiting(Parts& parts, Outcomes& outcomes, std::uint64_t seed)
      : parts_(parts), outcomes_(outcomes), jitter_(seed) {}

  // It has room and, if it is durable, is on disk. It does not end within this call.
  void accept(Job& job);

  // The rest take a job in Phase::kWaiting as far as it can go, which may be to its end.
  void advance(Job& job);
  void on_due(Job& job);
  void expire(Job& job);  // also for one that is queued
  void cancel(Job& job);  // likewise
  // Its run has ended, and its attempt goes on once it need wait no more.
  void suspend(Job& job, Awaits awaits);
  // The job's own failure, which uses a retry.
  void after_failure(Job& job, Failure failure);
  // It was cut short through no fault of its own.
  void after_interruption(Job& job, std::string_view cause);

  void enqueue(Job& job);
  void put_ahead(Job& job);  // for a job that has its cargo
  // Lets the jobs go on whose keys now have a place for them.
  void review_keys();
  // For a job that has been granted its share.
  void leave_line(Job& job);
  // An attached job cannot wait for the next daemon, or for its task to come back.
  bool is_orphaned(const Job& job) const;
  bool has_expired(const Job& job) const { return job.expiry() <= parts_.time.wall; }

 private:
  bool pass_key(Job& job, Key& key);
  void put_in_line(Job& job);
  bool must_wait(Job& job);
  bool is_held_back(Job& job);
  bool is_suspended(const Job& job) const;
  void wait_for_next_attempt(Job& job, State state);
  void note_failure(Job& job, Failure& failure);
  void note_in_story(Job& job, Failure& failure) const;
  Duration backoff_for(const Job& job);

  Parts& parts_;
  Outcomes& outcomes_;
  std::minstd_rand jitter_;
};

}  // namespace jobmill::engine
