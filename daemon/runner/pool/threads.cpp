#include "pool/threads.hpp"

#include <sys/resource.h>

#include <cerrno>
#include <ctime>

namespace jobmill::pool {

int start_thread(void* (*body)(void*), void* argument) {
  constexpr std::size_t kStackBytes = std::size_t{8} << 20;
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_t thread{};
  const int error = ::pthread_create(&thread, &attributes, body, argument);
  ::pthread_attr_destroy(&attributes);
  return error;
}

Usage thread_usage() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  rusage usage{};  // its own times move only at the kernel's ticks
  ::getrusage(RUSAGE_THREAD, &usage);
  return {std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec), usage.ru_nvcsw};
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

void Semaphore::wait(std::optional<Duration> timeout) {
  timespec deadline{};
  if (timeout) {
    const Duration end = Clock::now().time_since_epoch() + *timeout;
    deadline = {end / std::chrono::seconds(1), (end % std::chrono::seconds(1)).count()};
  }
  while (true) {
    const int result = timeout ? ::sem_clockwait(&semaphore_, CLOCK_MONOTONIC, &deadline)
                               : ::sem_wait(&semaphore_);
    if (result == 0 || errno != EINTR) return;
  }
}

}  // namespace jobmill::pool
