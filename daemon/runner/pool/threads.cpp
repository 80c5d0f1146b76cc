#include "pool/threads.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <ctime>

#include "base/processes.hpp"

namespace jobmill::pool {
namespace {

std::atomic<std::size_t> stack_size = std::size_t{8} << 20;

}  // namespace

void set_stack_size(std::size_t bytes) { stack_size = bytes; }

int start_thread(void* (*body)(void*), void* argument) {
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setstacksize(&attributes, stack_size);
  pthread_t thread{};
  const int error = ::pthread_create(&thread, &attributes, body, argument);
  ::pthread_attr_destroy(&attributes);
  return error;
}

Usage thread_usage(bool with_waits) {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  rusage usage{};  // its own times move only at the kernel's ticks
  ::getrusage(RUSAGE_THREAD, &usage);
  return {std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec), usage.ru_nvcsw,
          usage.ru_minflt, with_waits ? time_waited_for_cores("/proc/thread-self") : Duration()};
}

void set_prompt(bool is_prompt) {
  // In nanoseconds. It is below every default, and a far shorter one costs more switches.
  constexpr std::uint64_t kShortSlice = 500'000;
  constexpr std::uint64_t kResetOnFork = 1;
  // As in sched_setattr(2). Older C libraries have neither this nor the calls.
  struct {
    std::uint32_t size;
    std::uint32_t policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime;
    std::uint64_t deadline;
    std::uint64_t period;
  } attributes{};
  if (::syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
  if (attributes.policy != SCHED_OTHER) return;
  attributes.flags &= kResetOnFork;
  attributes.runtime = is_prompt ? kShortSlice : 0;
  ::syscall(SYS_sched_setattr, 0, &attributes, 0);
}

void pause_for(Duration time) {
  const Instant end = Clock::now() + time;
  while (Clock::now() < end) continue;
}

void BriefMutex::lock_contended() {
  constexpr int kTries = 14;
  // If others wait too, the holder has probably lost its core, and trying would only delay it.
  const int tries = contenders_.fetch_add(1, std::memory_order_relaxed) == 0 ? kTries : 0;
  bool locked = false;
  for (int attempt = 1; attempt <= tries && !locked; ++attempt) {
    pause_for(attempt * Duration(100));
    locked = mutex_.try_lock();
  }
  if (!locked) mutex_.lock();
  contenders_.fetch_sub(1, std::memory_order_relaxed);
}

void Semaphore::wait() {
  while (::sem_wait(&semaphore_) != 0 && errno == EINTR) continue;
}

}  // namespace jobmill::pool
