// What a pool says of itself. It crosses the link as bytes.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "base/clock.hpp"

namespace jobmill::pool {

// Why waiting work does not start.
enum class Holdup : std::uint8_t {
  kNone,
  kGrowing,  // more start as soon as those that run have been seen to block
  kCeiling,
  kCores,
  kThroughput,
  kMemory,
  kProcesses,
  kDescriptors,
};

struct KindReport {
  std::uint32_t kind = 0;
  std::uint32_t running = 0;
  Holdup holdup = Holdup::kNone;

  // Of one job, as far as it has been seen.
  double cores = 0;  // on average, while it runs
  std::int64_t memory = 0;
  std::int64_t processes = 0;
};

struct Report {
  std::uint32_t threads = 0;  // running + blocked + idle
  std::uint32_t running = 0;
  std::uint32_t blocked = 0;
  std::uint32_t idle = 0;
  std::array<char, 96> last_change{};  // why the size last changed, in words, ended by a NUL

  std::uint32_t cores = 0;    // for all pools together
  std::uint32_t ceiling = 0;  // where it is not max_threads
  Duration stalled_for{};     // with work waiting, every worker blocked, and no more allowed
};

inline std::string describe_stall(std::uint32_t max_threads) {
  return "every worker is blocked, none has finished for seconds, and max_threads (" +
         std::to_string(max_threads) +
         ") allows no more; if these jobs wait for other jobs of this plugin, they are deadlocked";
}

}  // namespace jobmill::pool
