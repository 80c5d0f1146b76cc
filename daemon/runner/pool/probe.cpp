#include "pool/probe.hpp"

#include <dirent.h>
#include <sched.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <string>

#include "base/descriptor.hpp"
#include "base/text.hpp"
#include "pool/pool.hpp"

namespace jobmill::pool {
namespace {

std::string process_folder(pid_t process) { return "/proc/" + std::to_string(process); }

std::vector<pid_t> numbered_entries(const std::string& path) {
  std::vector<pid_t> numbers;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(::opendir(path.c_str()), ::closedir);
  while (const dirent* entry = folder ? ::readdir(folder.get()) : nullptr) {
    const auto number = static_cast<pid_t>(std::strtol(entry->d_name, nullptr, 10));
    if (number > 0) numbers.push_back(number);
  }
  return numbers;
}

// A process that has only just gone was running a moment ago.
bool process_is_runnable(pid_t process) {
  const std::string folder = process_folder(process);
  const auto status = read_process_status(folder + "/stat");
  if (!status || status->state == 'R') return true;
  if (status->threads <= 1) return false;
  return std::ranges::any_of(numbered_entries(folder + "/task"), [&](pid_t thread) {
    const auto its = read_process_status(folder + "/task/" + std::to_string(thread) + "/stat");
    return its && its->state == 'R';
  });
}

}  // namespace

bool is_demoted(pid_t thread) {
  return ::sched_getscheduler(thread) == SCHED_IDLE &&
         ::sched_getscheduler(::getpid()) != SCHED_IDLE;
}

Activity Probe::look(pid_t thread, pid_t delegate) {
  if (delegate == Pool::kBusy) return Activity::kRunnable;
  if (delegate > 0 && family_is_runnable(delegate)) return Activity::kRunnable;
  const std::string folder = "/proc/self/task/" + std::to_string(thread);
  // Where /proc cannot be read, too many threads do less harm than jobs that never start.
  const auto status = read_process_status(folder + "/stat");
  if (status && status->state == 'R') {
    return is_demoted(thread) ? Activity::kBlocked : Activity::kRunnable;
  }
  return delegate == 0 ? kind_of_wait(folder) : Activity::kBlocked;
}

// The file holds the number of the system call in progress, and then its arguments.
Activity Probe::kind_of_wait(const std::string& thread_folder) {
  constexpr std::size_t kFutexTimeout = 4;
  const std::string text = read_file(thread_folder + "/syscall").value_or("");
  const auto fields = split(text, ' ');
  if (text.starts_with("running")) return Activity::kRunnable;
  if (fields.size() <= kFutexTimeout) return Activity::kBlocked;
  const long call = std::strtol(text.c_str(), nullptr, 10);
  // The parent of a vfork is stopped while its child works towards exec.
  if (call == SYS_clone || call == SYS_clone3) return Activity::kRunnable;
  if (call == SYS_wait4) {  // as in system()
    const auto child = static_cast<pid_t>(std::strtoul(&fields[1].front(), nullptr, 16));
    return child > 0 && family_is_runnable(child) ? Activity::kRunnable : Activity::kBlocked;
  }
  const bool locked = call == SYS_flock || (call == SYS_futex && fields[kFutexTimeout] == "0x0");
  return locked ? Activity::kLocked : Activity::kBlocked;
}

bool Probe::family_is_runnable(pid_t leader) {
  const bool exists = ::access(process_folder(leader).c_str(), F_OK) == 0;
  if (exists && process_is_runnable(leader)) return true;
  if (!listed_) update_listing();
  std::vector<pid_t> family{leader};
  for (std::size_t next = 0; next < family.size(); ++next) {
    const auto [first, last] = dependents_.equal_range(family[next]);
    for (auto member = first; member != last; ++member) {
      if (std::ranges::find(family, member->second) != family.end()) continue;
      if (process_is_runnable(member->second)) return true;
      family.push_back(member->second);
    }
  }
  // A shell is woken when its child ends, which may have been since the first look.
  return exists && process_is_runnable(leader);
}

// Not every kernel lists a process's children, so all are listed, and only the new ones are read.
void Probe::update_listing() {
  std::vector<ProcessStatus> current;
  for (const pid_t pid : numbered_entries("/proc")) {
    const auto known = std::ranges::lower_bound(processes_, pid, {}, &ProcessStatus::pid);
    if (known != processes_.end() && known->pid == pid) {
      current.push_back(*known);
    } else if (const auto status = read_process_status(process_folder(pid) + "/stat")) {
      current.push_back(*status);
    }
  }
  std::ranges::sort(current, {}, &ProcessStatus::pid);
  processes_ = std::move(current);
  dependents_.clear();
  for (const ProcessStatus& process : processes_) {
    dependents_.emplace(process.parent, process.pid);
    if (process.session != process.pid) dependents_.emplace(process.session, process.pid);
  }
  listed_ = true;
}

}  // namespace jobmill::pool
