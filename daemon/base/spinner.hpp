// Polls briefly before a thread sleeps, because waking an idle core costs more than a small job.
// It gives up the CPU between polls, and stays off while polling brings nothing or while other
// threads want the CPU. One thread uses a Spinner at a time.
#pragma once

#include <sched.h>

#include <algorithm>

#include "base/clock.hpp"

namespace jobmill {

class Spinner {
 public:
  // Calls `ready` until it returns true. False means that the caller should sleep.
  template <typename Ready>
  bool spin(Ready&& ready) {
    if (skips_ > 0) {
      --skips_;
      return false;
    }
    const Instant start = Clock::now();
    while (true) {
      ::sched_yield();
      const Duration spent = Clock::now() - start;
      const bool found = ready();
      if (found && spent < kCrowded) {
        penalty_ /= 2;
        return true;
      }
      if (spent >= kWindow) {
        // A yield to a computing thread lasts its whole time slice, where a sleeper is woken early.
        penalty_ = std::min(spent >= kCrowded ? penalty_ * 8 + 8 : penalty_ * 2 + 1, kMostSkips);
        skips_ = penalty_ / 2;
        return found;
      }
    }
  }

 private:
  static constexpr Duration kWindow = std::chrono::microseconds(100);
  static constexpr Duration kCrowded = std::chrono::microseconds(700);
  static constexpr int kMostSkips = 512;

  int penalty_ = 0;
  int skips_ = 0;
};

}  // namespace jobmill
