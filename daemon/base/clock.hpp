// The two clocks. Timeouts and delays use the steady one; only dates use the wall clock.
#pragma once

#include <chrono>
#include <ctime>

namespace jobmill {

using Clock = std::chrono::steady_clock;
using Instant = Clock::time_point;
using Duration = std::chrono::nanoseconds;
using WallTime = std::chrono::sys_time<std::chrono::microseconds>;

// Keeps sums of times far from overflow.
inline constexpr Duration kLongestDuration = std::chrono::years(100);

// Up to a few milliseconds behind Clock::now(), at a fifth of the cost.
inline Instant coarse_now() {
  timespec time{};
  ::clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return Instant(std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec));
}

inline WallTime wall_now() {
  return std::chrono::time_point_cast<WallTime::duration>(std::chrono::system_clock::now());
}

inline double to_seconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

inline Duration from_seconds(double seconds) {
  return std::chrono::round<Duration>(std::chrono::duration<double>(seconds));
}

}  // namespace jobmill
