// Asks the kernel what a worker is doing. A thread that waits for a core is runnable, which is how
// the pool tells a crowded machine from work that blocks. One thread uses a Probe at a time.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/processes.hpp"

namespace jobmill::pool {

enum class Activity : std::uint8_t {
  kRunnable,
  kBlocked,
  kLocked,  // blocked on a lock or a condition, with no time limit
};

// Whether a thread of this process was dropped to SCHED_IDLE apart from the rest.
bool is_demoted(pid_t thread);

class Probe {
 public:
  // Starts a series of looks, which share one listing of the machine's processes.
  void begin_round() { listed_ = false; }

  // `delegate` is as in Pool::set_delegate().
  Activity look(pid_t thread, pid_t delegate);

 private:
  Activity kind_of_wait(const std::string& thread_folder);
  bool family_is_runnable(pid_t leader);
  void update_listing();

  std::vector<ProcessStatus> processes_;    // by pid, as each was when first seen
  std::multimap<pid_t, pid_t> dependents_;  // of a parent or a session leader
  bool listed_ = false;
};

}  // namespace jobmill::pool
