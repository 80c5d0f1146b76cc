#include "pool/niceness.hpp"

#include <sys/resource.h>

#include <algorithm>

#include "base/processes.hpp"

namespace jobmill::pool {
namespace {

// On Linux, each thread has a value of its own.
constexpr pid_t kCaller = 0;
int nice_value_of(pid_t thread) { return ::getpriority(PRIO_PROCESS, thread); }
bool set_nice_value(pid_t thread, int value) {
  return ::setpriority(PRIO_PROCESS, thread, value) == 0;
}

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
  const int before = nice_value_of(thread);
  if (before != usual_ && !given_.contains(before)) return false;
  const int value = std::min(usual_ + niceness, PRIO_MAX - 1);
  given_.insert(value);
  return set_nice_value(thread, value);
}

void Niceness::restore(pid_t thread) const { set_nice_value(thread, usual_); }

void Niceness::restore_all() {
  for (const pid_t thread : numbered_entries("/proc/self/task")) {
    if (given_.contains(nice_value_of(thread))) restore(thread);
  }
  given_.clear();
}

}  // namespace jobmill::pool
