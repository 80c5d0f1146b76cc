#include "supervisor/watchdog.hpp"

#include "base/processes.hpp"

namespace jobmill::supervisor {
namespace {

// Tools that throttle or inspect a process stop it for less than this.
constexpr Duration kLongestStop = std::chrono::seconds(2);

constexpr Duration kLifeCheckInterval = std::chrono::seconds(1);
constexpr Duration kLongestDeath = std::chrono::seconds(2);

}  // namespace

Watchdog::Watchdog(io::Loop& loop, pid_t pid, Listener& listener)
    : pid_(pid),
      listener_(listener),
      stop_timer_(loop, [this] { check_stop(); }),
      life_timer_(loop, [this] { check_life(); }),
      death_timer_(loop, [] {}) {}

void Watchdog::set_stopped(bool is_stopped) {
  if (is_stopped) {
    stop_timer_.start(kLongestStop);
  } else {
    stop_timer_.cancel();
  }
}

void Watchdog::note_work() {
  if (!life_timer_.pending()) life_timer_.start(kLifeCheckInterval);
}

void Watchdog::note_kill() {
  if (!was_killed_) death_timer_.start(kLongestDeath);
  was_killed_ = true;
}

void Watchdog::note_end() {
  for (io::Timer* timer : {&stop_timer_, &life_timer_, &death_timer_}) timer->cancel();
  was_killed_ = false;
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

// A thread that cannot end keeps the link open, so a crash may show in no other way.
void Watchdog::check_life() {
  if (state() == 'Z') listener_.on_main_thread_ended();
}

}  // namespace jobmill::supervisor
