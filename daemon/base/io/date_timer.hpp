// A timer on the wall clock, which also fires when that clock is stepped. Asio's system_timer
// would go on waiting for the old distance.
#pragma once

#include "base/descriptor.hpp"
#include "io/loop.hpp"

namespace jobmill::io {

// It calls nothing: the round of events that it causes is its effect.
class DateTimer {
 public:
  explicit DateTimer(Loop& loop);

  void fire_by(WallTime time);

 private:
  Descriptor timer_;
  Watch watch_;
  WallTime due_ = WallTime::max();
};

}  // namespace jobmill::io
