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
    // It has crashed or was killed, but cannot be waited for yet.
    virtual void on_main_thread_ended() = 0;

   protected:
    ~Listener() = default;
  };

  Watchdog(io::Loop& loop, pid_t pid, Listener& listener);

  // As waitpid() reports it.
  void set_stopped(bool is_stopped);

  // Has it looked at soon. Call this while it has jobs, so that an idle daemon stays asleep.
  void note_work();

  // A thread that waits in the kernel, in state D, keeps a killed process from ending. Once that
  // has taken too long, there is a round of events in which is_overdue() is true.
  void note_kill();
  bool is_overdue() const { return was_killed_ && !death_timer_.pending(); }

  // Its pid may now be another's.
  void note_end();

 private:
  char state() const;  // of the main thread
  void check_stop();
  void check_life();

  const pid_t pid_;
  Listener& listener_;
  io::Timer stop_timer_;
  io::Timer life_timer_;
  io::Timer death_timer_;
  bool was_killed_ = false;
};

}  // namespace jobmill::supervisor
