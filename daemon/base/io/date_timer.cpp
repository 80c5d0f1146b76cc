#include "io/date_timer.hpp"

#include <sys/timerfd.h>

namespace jobmill::io {

DateTimer::DateTimer(Loop& loop)
    : timer_(::timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK)),
      watch_(loop, timer_.get(), [this](Watch::Event) { due_ = WallTime::max(); }) {}

void DateTimer::fire_by(WallTime time) {
  if (time >= due_) return;
  due_ = time;
  const auto micros = time.time_since_epoch().count();
  const itimerspec setting{{}, {micros / std::micro::den, micros % std::micro::den * 1000}};
  ::timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &setting, nullptr);
  watch_.await(Watch::kReadable);
}

}  // namespace jobmill::io
