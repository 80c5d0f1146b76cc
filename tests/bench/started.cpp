// The short command of the suite `shapes`. It prints when its process was made, on the machine's
// steady clock: the time now, less what it has spent on a core or waiting for one. It uses only the
// C library, so as to be as short as `true`.
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

namespace {

double seconds_on(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

// The second number of the file, in nanoseconds.
double seconds_waited() {
  std::FILE* const file = std::fopen("/proc/self/schedstat", "r");
  if (file == nullptr) return 0;
  std::array<char, 128> line{};
  const bool has_line = std::fgets(line.data(), line.size(), file) != nullptr;
  std::fclose(file);
  const char* const space = has_line ? std::strchr(line.data(), ' ') : nullptr;
  return space != nullptr ? std::strtod(space, nullptr) / 1e9 : 0;
}

}  // namespace

int main() {
  const double waited = seconds_waited();
  const double age = waited + seconds_on(CLOCK_THREAD_CPUTIME_ID);
  return std::printf("%.6f\n", seconds_on(CLOCK_MONOTONIC) - age) > 0 ? 0 : 1;
}
