#include "supervisor/watchdog.hpp"

#include "base/processes.hpp"

namespace jobmill::supervisor {
namespace {

// Tools that throttle or inspect a process stop it for less than this.
constexpr Duration kLongestStop = std::chrono::seconds(2);

}  // namespace

Watchdog::Watchdog(io::Loop& loop, pid_t pid, Listener& listener)
    : pid_(pid), listener_(listener), stop_timer_(loop, [this] { check_stop(); }) {}

void Watchdog::set_stopped(bool is_stopped) {
  if (is_stopped) {
    stop_timer_.start(kLongestStop);
  } else {
    stop_timer_.cancel();
  }
}

char Watchdog::state() const {
  const auto status = read_process_status("/proc/" + std::to_string(pid_) + "/stat");
  return status ? status->state : '?';
}

void Watchdog::check_stop() {
  if (state() == 'T') {
    listener_.on_left_stopped();
  } else {
    stop_timer_.start(kLongestStop);  // a debugger has it, and leaves it stopped when it goes
  }
}

}  // namespace jobmill::supervisor
