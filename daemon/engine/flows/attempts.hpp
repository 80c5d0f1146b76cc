// What the engine does to a job while it is in an executor: starts, orders, stops and recalls.
#pragma once

#include "flows/waiting.hpp"

namespace jobmill::engine {

class Attempts {
 public:
  Attempts(Parts& parts, Waiting& waiting) : parts_(parts), waiting_(waiting) {}

  // Puts a queued job in a slot, and says how it is to be sent.
  Sending begin(Job& job, Station& station);
  void note_start(Job& job, Instant time);
  // Asks the executor whether a job has started.
  void refresh(Job& job);
  void journal_start(Job& job);
  // Lets a job run whose start was being stored.
  void release(Job& job, std::uint64_t start_number);

  void set_held(Job& job, bool is_held);
  void note_blocked(Job& job, bool holds_thread);
  void give_input(Job& job, Input input);
  void pass_input(Job& job);

  void stop(Job& job, Stop reason);
  void check_timeout(Job& job);
  void check_expiry(Job& job);
  void abandon(Job& job);

  // These two leave the job in Phase::kWaiting, and its slot in use. recall() is false if the job
  // has started, or cannot be taken back.
  void leave(Job& job);
  bool recall(Job& job);
  void recall_all(Station& station);
  // For a job that has left a slot in which it was told to stop.
  void end_stopped(Job& job, Stop reason, std::string_view hint = {});

  void release_stuck(const Attempt& attempt);
  // The executor goes away without a word about its jobs, as when the daemon exits.
  void forsake(Station& station);

 private:
  void set_alarm(Job& job, std::optional<Duration> until_timeout);
  void use_rate(const Job& job, const Times& start);
  void use_rate_of_key(const Job& job, const Times& start);
  void end_blocking(Job& job, Attempt& attempt);
  void send_orders(const Job& job, bool wakes);

  Parts& parts_;
  Waiting& waiting_;
  std::uint64_t last_start_number_ = 0;
  std::uint64_t last_run_number_ = 0;
};

}  // namespace jobmill::engine
