// Asks the kernel what the jobs in interpreters are doing, and tells apart the ones that wait for
// something of their own from the ones that a neighbour holds up.
#pragma once

#include <span>

#include "foreign/interpreter.hpp"
#include "pool/probe.hpp"

namespace jobmill::foreign {

// Why the runner must end, so that the jobs of a process that is held up can run elsewhere.
struct Impasse {
  std::string cause;
  std::optional<std::uint32_t> culprit;  // a slot
};

class Lookout {
 public:
  static constexpr std::int64_t kFaultsOfAnyCoroutine = 256;  // they cannot be counted for each

  // Gives a sight for each stint, or nothing where it may only be waiting for its interpreter.
  std::vector<std::optional<pool::Sight>> look_at(std::span<Stint* const> stints, Instant now);

  // For a stint that has a timeout or was cancelled. It extends the timeouts by what neighbours
  // have taken.
  std::optional<Impasse> watch(Stint& stint, Duration kill_grace, Instant now);

 private:
  pool::Sight sight_of_coroutine(Interpreter& home);
  static bool is_really_asleep(Stint& stint, const pool::Look& look, Instant now);
  static Duration time_lost_on_thread(Stint& stint, Instant now);
  static bool holds_up_others(Stint& stint, Instant now);

  pool::Probe probe_;
  std::map<pid_t, bool> loop_states_;  // whether each is runnable, in this round
  double uncredited_ = 0;              // a part of a runnable look
};

}  // namespace jobmill::foreign
