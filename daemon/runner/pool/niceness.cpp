#include "pool/niceness.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/processes.hpp"

namespace jobmill::pool {
namespace {

// On Linux, each thread has a value of its own.
constexpr pid_t kCaller = 0;
int nice_value_of(pid_t thread) { return ::getpriority(PRIO_PROCESS, thread); }
bool set_nice_value(pid_t thread, int value) {
  return ::setpriority(PRIO_PROCESS, thread, value) == 0;
}

std::vector<pid_t> own_threads() { return numbered_entries("/proc/self/task"); }

bool may_return_to(int value) {
  rlimit limit{};
  ::getrlimit(RLIMIT_NICE, &limit);
  if (limit.rlim_cur >= static_cast<rlim_t>(PRIO_MAX - value)) return true;
  // Only a try tells whether CAP_SYS_NICE holds, since it does not in a user namespace.
  return value > PRIO_MIN && set_nice_value(kCaller, value - 1) && set_nice_value(kCaller, value);
}

}  // namespace

Niceness::Niceness() : usual_(nice_value_of(kCaller)), is_reversible_(may_return_to(usual_)) {}

bool Niceness::add(pid_t thread, int niceness) {
  if (nice_value_of(thread) != usual_ && !changed_.contains(thread)) return false;
  const int value = std::min(usual_ + niceness, PRIO_MAX - 1);
  values_.insert(value);
  changed_.insert(thread);
  return set_nice_value(thread, value);
}

void Niceness::restore(pid_t thread) const { set_nice_value(thread, usual_); }

void Niceness::watch_for_heirs() {
  elders_ = own_threads();
  std::ranges::sort(elders_);
}

void Niceness::restore_all() {
  for (const pid_t thread : own_threads()) {
    if (!std::ranges::binary_search(elders_, thread)) changed_.insert(thread);
  }
  for (const pid_t thread : changed_) {
    // The id of one that has ended may be another process's by now.
    const bool is_ours = ::tgkill(::getpid(), thread, 0) == 0;
    if (is_ours && values_.contains(nice_value_of(thread))) restore(thread);
  }
  values_.clear();
  changed_.clear();
}

}  // namespace jobmill::pool
