// The kinds of work that the benchmarks run, both in bare pools and through the daemon.
#pragma once

#include <chrono>
#include <cstdint>
#include <ctime>
#include <mutex>
#include <thread>
#include <vector>

namespace bench {

using Microseconds = std::chrono::microseconds;

inline std::chrono::nanoseconds cpu_time(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

inline std::uint64_t scramble(std::uint64_t state) {
  return state * 6364136223846793005U + 1442695040888963407U;
}

// Uses this much CPU time, however long it has to wait for a core.
inline void compute(Microseconds amount) {
  if (amount == Microseconds::zero()) return;
  const auto end = cpu_time(CLOCK_THREAD_CPUTIME_ID) + amount;
  volatile std::uint64_t state = 1;
  while (cpu_time(CLOCK_THREAD_CPUTIME_ID) < end) {
    for (int round = 0; round < 1000; ++round) state = scramble(state);
  }
}

// Runs slower when threads take turns on a core, as they evict each other's megabyte.
inline void write_at_random() {
  constexpr std::size_t kWords = (1 << 20) / sizeof(std::uint64_t);
  thread_local std::vector<std::uint64_t> words(kWords);
  std::uint64_t state = words[0];
  for (int round = 0; round < 500'000; ++round) {
    state = scramble(state);
    words[(state >> 32) % kWords] += state;
  }
}

inline void compute_under_lock(Microseconds amount) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  compute(amount);
}

inline void compute_then_sleep(Microseconds computing, Microseconds sleeping) {
  compute(computing);
  std::this_thread::sleep_for(sleeping);
}

}  // namespace bench
