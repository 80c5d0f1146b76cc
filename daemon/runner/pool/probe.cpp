#include "pool/probe.hpp"

#include <sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstdlib>

#include "base/descriptor.hpp"
#include "base/text.hpp"
#include "pool/pool.hpp"

namespace jobmill::pool {
namespace {

// The folder has a link for each thread, and two more.
std::size_t count_threads() {
  struct stat folder{};
  return ::stat("/proc/self/task", &folder) == 0 && folder.st_nlink > 2 ? folder.st_nlink - 2 : 0;
}

bool has_any_child() {
  siginfo_t child{};
  return ::waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0;
}

// The parent of a vfork is stopped while its child works towards exec.
bool starts_process(long call) {
#ifdef SYS_vfork
  if (call == SYS_vfork) return true;
#endif
  return call == SYS_clone || call == SYS_clone3;
}

}  // namespace

bool is_demoted(pid_t thread) {
  return ::sched_getscheduler(thread) == SCHED_IDLE &&
         ::sched_getscheduler(::getpid()) != SCHED_IDLE;
}

void Probe::look_at_each(std::span<Look> looks) {
  families_.begin_round();
  const auto has_no_delegate = [](const Look& each) { return each.delegate == 0; };
  has_children_ = std::ranges::any_of(looks, has_no_delegate) && has_any_child();
  for (Look& each : looks) look(each);
}

Reading Probe::look_at(std::span<Look> looks, Staff staff) {
  look_at_each(looks);
  const std::size_t threads = count_threads();
  const std::size_t helpers = threads - std::min(threads, staff.threads.size());
  const bool may_be_helped = helpers > 0 && !looks.empty();
  const double at_work = may_be_helped ? count_runnable_helpers(staff, helpers) : 0;
  const double beside_workers = credit_helpers(looks, at_work, staff.busy);

  double sampled = 0;
  double runnable = 0;
  for (const Look& each : looks) {
    sampled += each.is_random ? 1 : 0;
    runnable += each.is_random && is_runnable(each.sight.activity) ? 1 : 0;
  }
  const double runnable_jobs = sampled > 0 ? staff.busy * runnable / sampled : 0;
  return {.used = {static_cast<std::int64_t>(private_memory_of(::getpid())),
                   static_cast<std::int64_t>(helpers), count_descriptors(staff.busy)},
          .workers = static_cast<std::int64_t>(staff.threads.size()),
          .runnable = runnable_jobs + beside_workers,
          .breadth = 1 + beside_workers / std::max(runnable_jobs, 1.0)};
}

void Probe::look(Look& look) {
  Sight& sight = look.sight;
  if (look.delegate == Pool::kBusy) return;
  sight.has_delegate = look.delegate > 0;
  if (sight.has_delegate) {
    const Families::State family = families_.read(look.delegate, look.wants_all_of_family);
    sight.family = family.held;
    if (family.is_runnable) return;
  }
  const std::string folder = folder_of_thread(look.thread, look.process);
  sight.activity = activity_of(folder, look);
  if (sight.activity == Activity::kRunnable) {
    if (is_demoted(look.thread)) sight.activity = Activity::kBlocked;
    return;
  }
  if (sight.has_delegate || !has_children_) return;

  // As with system() or popen().
  for (const pid_t child : children_of(folder)) {
    const Families::State family = families_.read(child, true);
    if (family.is_runnable) sight.activity = Activity::kHelped;
    if (!sight.family) sight.family.emplace();
    for (const Stock stock : kStocks) {
      (*sight.family)[stock] += family.held.value_or(Amounts())[stock];
    }
  }
}

// Either file tells whether a thread is runnable, so mostly one will do. Where /proc cannot be
// read, too many threads do less harm than jobs that never start.
Activity Probe::activity_of(const std::string& thread_folder, Look& look) {
  const auto read_call = [&] { return read_file(thread_folder + "/syscall"); };
  if (!look.sight.has_delegate && look.faults_before < 0) {
    if (const auto call = read_call()) return kind_of_wait(*call, look);
  }
  const auto status = read_process_status(thread_folder + "/stat");
  if (status && look.faults_before >= 0) look.sight.faults = status->faults - look.faults_before;
  if (status && status->state == 'R') return Activity::kRunnable;
  if (look.sight.has_delegate) return Activity::kBlocked;
  return kind_of_wait(read_call().value_or(""), look);
}

// The text holds the number of the system call in progress, and then its arguments.
Activity Probe::kind_of_wait(const std::string& text, Look& look) {
  constexpr std::size_t kFutexTimeout = 4;
  const auto fields = split(text, ' ');
  if (text.starts_with("running")) return Activity::kRunnable;
  if (fields.size() <= kFutexTimeout) return Activity::kBlocked;
  const long call = std::strtol(text.c_str(), nullptr, 10);
  if (starts_process(call)) return Activity::kRunnable;
  if (call == SYS_wait4) {  // for a kernel that does not list a thread's children
    const auto child = static_cast<pid_t>(std::strtoul(&fields[1].front(), nullptr, 16));
    const bool computes = child > 0 && families_.read(child, false).is_runnable;
    return computes ? Activity::kHelped : Activity::kBlocked;
  }
  look.is_in_futex = call == SYS_futex;
  const bool locked = call == SYS_flock || (call == SYS_futex && fields[kFutexTimeout] == "0x0");
  return locked ? Activity::kLocked : Activity::kBlocked;
}

// Of the threads that the plugin has started itself, from a sample.
double Probe::count_runnable_helpers(Staff& staff, std::size_t helpers) {
  constexpr std::size_t kMostLooks = 16;
  const auto starting = static_cast<double>(std::ranges::count(staff.threads, 0));
  const auto has_gone = [](pid_t thread) { return ::tgkill(::getpid(), thread, 0) != 0; };
  if (helpers_.size() != helpers || std::ranges::any_of(helpers_, has_gone)) {
    std::ranges::sort(staff.threads);
    helpers_ = numbered_entries("/proc/self/task");
    std::erase_if(helpers_,
                  [&](pid_t thread) { return std::ranges::binary_search(staff.threads, thread); });
  }
  const std::size_t looks = std::min(helpers_.size(), kMostLooks);
  double runnable = 0;
  for (std::size_t count = 0; count < looks; ++count) {
    const pid_t thread = helpers_[next_helper_++ % helpers_.size()];
    const auto status = read_process_status(folder_of_thread(thread) + "/stat");
    if (status && status->state == 'R') ++runnable;
  }
  if (runnable == 0) return 0;
  const double estimate =
      runnable * static_cast<double>(helpers_.size()) / static_cast<double>(looks);
  return std::max(estimate - starting, 0.0);
}

// Nothing says whom a helper works for. It is taken to be a worker that is blocked, and best one
// that waits with no time limit, as in a join. Gives how many helpers that leaves over.
double Probe::credit_helpers(std::span<Look> looks, double helpers, std::uint32_t busy) {
  if (helpers == 0) {
    uncredited_ = 0;
    return 0;
  }
  const double share_seen = static_cast<double>(looks.size()) / std::max(busy, 1U);
  double credit = helpers * std::min(share_seen, 1.0) + uncredited_;
  for (const Activity wait : {Activity::kLocked, Activity::kBlocked}) {
    for (Look& each : looks) {
      if (credit < 1 || each.sight.activity != wait || each.sight.has_delegate) continue;
      each.sight.activity = Activity::kHelped;
      --credit;
    }
  }
  const double left_over = std::floor(credit);
  uncredited_ = credit - left_over;
  return left_over / std::min(share_seen, 1.0);
}

std::int64_t Probe::count_descriptors(std::uint32_t busy) const {
  constexpr std::int64_t kManyForJob = 16;
  constexpr std::int64_t kManyForRest = 256;
  if (kManyForRest + kManyForJob * busy < descriptor_limit_ / 2) return 0;
  return std::ssize(numbered_entries("/proc/self/fd"));
}

}  // namespace jobmill::pool
