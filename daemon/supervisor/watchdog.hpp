// Notices a runner's process that neither works nor ends, of which its link shows nothing.
#pragma once

#include <sys/types.h>

#include "io/loop.hpp"

namespace jobmill::supervisor {

class Watchdog {
 public:
  class Listener {
   public:
    // A signal stopped it, and for more than a moment. A debugger's stop does not count.
    virtual void on_left_stopped() = 0;

   protected:
    ~Listener() = default;
  };

  Watchdog(io::Loop& loop, pid_t pid, Listener& listener);

  // As waitpid() reports it.
  void set_stopped(bool is_stopped);

 private:
  char state() const;  // of the main thread
  void check_stop();

  const pid_t pid_;
  Listener& listener_;
  io::Timer stop_timer_;
};

}  // namespace jobmill::supervisor
