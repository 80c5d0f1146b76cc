#include "pool/families.hpp"

#include <unistd.h>

#include <algorithm>
#include <set>
#include <string>

namespace jobmill::pool {
namespace {

std::string process_folder(pid_t process) { return "/proc/" + std::to_string(process); }

std::optional<ProcessStatus> status_of(pid_t process) {
  return read_process_status(process_folder(process) + "/stat");
}

// A process that has only just gone was running a moment ago.
bool has_runnable_thread(const std::optional<ProcessStatus>& status) {
  if (!status || status->state == 'R') return true;
  if (status->threads <= 1) return false;
  const std::string folder = process_folder(status->pid) + "/task/";
  return std::ranges::any_of(numbered_entries(folder), [&](pid_t thread) {
    const auto its = read_process_status(folder + std::to_string(thread) + "/stat");
    return its && its->state == 'R';
  });
}

}  // namespace

Families::State Families::read(pid_t leader, bool all) {
  const auto head = status_of(leader);
  State state{.is_runnable = head && has_runnable_thread(head)};
  if (state.is_runnable && !all) return state;

  Amounts held{};
  const std::vector<pid_t> members = members_of(leader);
  for (const pid_t member : members) {
    const auto status = member == leader ? head : status_of(member);
    if (member != leader && !state.is_runnable) state.is_runnable = has_runnable_thread(status);
    if (state.is_runnable && !all) return state;
    if (!status) continue;
    held[kProcesses] += status->threads;
    held[kMemory] += static_cast<std::int64_t>(private_memory_of(member));
  }
  state.held = held;
  // A shell is woken when its child ends, which may have been since the first look.
  if (head && !state.is_runnable) state.is_runnable = has_runnable_thread(status_of(leader));
  return state;
}

std::vector<pid_t> Families::members_of(pid_t leader) {
  if (!is_listed_) update_listing();
  std::vector<pid_t> members{leader};
  std::set<pid_t> found{leader};
  for (std::size_t next = 0; next < members.size(); ++next) {
    for (const Tie& tie : std::ranges::equal_range(ties_, members[next], {}, &Tie::head)) {
      if (found.insert(tie.dependent).second) members.push_back(tie.dependent);
    }
  }
  return members;
}

// Not every kernel lists a process's children, so all are listed, and only the new ones are read.
void Families::update_listing() {
  is_listed_ = true;
  std::vector<ProcessStatus> current;
  for (const pid_t pid : numbered_entries("/proc")) {
    const auto known = std::ranges::lower_bound(processes_, pid, {}, &ProcessStatus::pid);
    if (known != processes_.end() && known->pid == pid) {
      current.push_back(*known);
    } else if (const auto status = status_of(pid)) {
      current.push_back(*status);
    }
  }
  std::ranges::sort(current, {}, &ProcessStatus::pid);
  processes_ = std::move(current);
  ties_.clear();
  for (const ProcessStatus& process : processes_) {
    ties_.push_back({process.parent, process.pid});
    if (process.session != process.pid) ties_.push_back({process.session, process.pid});
  }
  std::ranges::sort(ties_, {}, &Tie::head);
}

}  // namespace jobmill::pool
