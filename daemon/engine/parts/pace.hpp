// What `concurrency` and `rate` go by, for a task or for a key. A rate is given as the interval
// between two starts, where zero stands for none.
#pragma once

#include <algorithm>

#include "base/clock.hpp"

namespace jobmill::engine {

struct Pace {
  // A rate may catch up by this much, or late timers would keep it below its setting.
  static constexpr Duration kSlack = std::chrono::milliseconds(5);

  // How many jobs may be on their way to a start at once.
  static std::size_t most_unstarted(Duration interval) {
    return interval == Duration::zero() ? SIZE_MAX
                                        : 1 + static_cast<std::size_t>(kSlack / interval);
  }

  bool is_at_rate(Duration interval, Instant now) const {
    if (interval == Duration::zero()) return false;
    return now < next_start || unstarted >= most_unstarted(interval);
  }

  void note_send(Duration interval, Instant now) {
    if (interval == Duration::zero()) return;
    const bool is_on_time = now - next_start <= kSlack;
    next_start = (is_on_time ? next_start : now) + interval;
  }

  // A job may start well after it was sent, and the next must keep its distance from that.
  void note_start(Duration interval, Instant time) {
    next_start = std::max(next_start, time + interval - kSlack);
  }

  void note_recall(Duration interval) { next_start -= interval; }

  // Of the jobs that count against the limits. An attempt that is stuck counts as sent.
  std::size_t sent = 0;
  std::size_t unstarted = 0;
  Instant next_start;
};

}  // namespace jobmill::engine
