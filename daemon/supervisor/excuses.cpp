#include "supervisor/excuses.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/processes.hpp"

namespace jobmill::supervisor {
namespace {

// A plugin may have written anything there.
Duration sane(Duration length) {
  return std::clamp(length, Duration::zero(), kLongestDuration / 8);
}

// The parts of a program run side by side, so the one that has waited longest stands for it.
Duration longest_wait_in_family(pid_t leader) {
  constexpr std::size_t kMostThreads = 64;
  Duration longest{};
  std::vector<pid_t> members{leader};
  std::size_t threads = 0;
  for (std::size_t next = 0; next < members.size(); ++next) {
    const std::string tasks = fmt::format("/proc/{}/task/", members[next]);
    for (const pid_t thread : numbered_entries(tasks)) {
      if (++threads > kMostThreads) return longest;
      const std::string folder = tasks + std::to_string(thread);
      longest = std::max(longest, time_waited_for_cores(folder));
      std::ranges::copy(children_of(folder), std::back_inserter(members));
    }
  }
  return longest;
}

Duration wait_for_cores(const link::Slot& slot, pid_t runner) {
  Duration waited = sane(slot.waits.for_cores);
  if (const pid_t thread = slot.thread; thread > 0) {
    const Duration in_all = time_waited_for_cores(folder_of_thread(thread, runner));
    waited += sane(in_all - sane(slot.waits.thread_had_waited));
  }
  if (const pid_t program = slot.process; program > 1) waited += longest_wait_in_family(program);
  // The kernel's count is exact, but misses a task's own threads and children that have ended.
  return std::max(waited, sane(slot.waits.seen_waiting));
}

}  // namespace

Duration time_lost_by(const link::Slot& slot, pid_t runner, Instant crowded_at, Instant now) {
  Duration lost = sane(slot.waits.for_pool);
  const Instant since = slot.waits.for_pool_since;
  if (since > Instant() && since < now) lost += now - since;
  if (crowded_at >= slot.started_at.load()) lost += wait_for_cores(slot, runner);
  return lost;
}

}  // namespace jobmill::supervisor
