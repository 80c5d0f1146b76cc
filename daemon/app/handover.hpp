// A listening socket that the daemon did not make: systemd's, or that of the program which this
// one replaced.
#pragma once

#include "base/descriptor.hpp"

namespace jobmill::app {

struct Handover {
  Descriptor listener;  // empty if there is none
  bool is_systemds = false;

  // Both change the environment, so no other thread may be reading it. They throw
  // std::runtime_error.
  static Handover receive();
  void leave_for_next_program() const;
};

}  // namespace jobmill::app
