// Reads the state of a program with all that it has started. One thread uses it at a time.
#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

#include "base/processes.hpp"
#include "pool/amounts.hpp"

namespace jobmill::pool {

class Families {
 public:
  struct State {
    bool is_runnable = false;     // any member is
    std::optional<Amounts> held;  // if all members were read
  };

  // Starts a series of reads, which share one listing of the machine's processes.
  void begin_round() { is_listed_ = false; }

  // Unless it is to read `all`, it stops at a runnable member.
  State read(pid_t leader, bool all);

 private:
  struct Tie {
    pid_t head;  // a parent or a session leader
    pid_t dependent;
  };

  std::vector<pid_t> members_of(pid_t leader);
  void update_listing();

  std::vector<ProcessStatus> processes_;  // by pid, as each was when first seen
  std::vector<Tie> ties_;                 // by head
  bool is_listed_ = false;
};

}  // namespace jobmill::pool
