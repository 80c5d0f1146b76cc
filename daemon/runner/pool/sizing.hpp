// How many threads a pool has, and when its monitor looks: a pure function of what it saw.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/clock.hpp"
#include "pool/settings.hpp"

namespace jobmill::pool {

// Excused workers are in none of these counts.
struct Observation {
  Instant now;
  std::uint32_t cores = 1;
  std::uint32_t threads = 0;
  std::uint32_t busy = 0;
  std::uint32_t expired = 0;          // workers idle for idle_timeout or longer
  std::optional<Instant> idle_since;  // of the longest idle worker that has not expired

  bool work_waited = false;     // now, or at any time since the last observation
  std::size_t startable = 0;    // workers that the machine has room for, on queued work
  bool has_newcomer = false;    // some of that work may start beyond the width
  bool is_held_back = false;    // all of it, by something other than cores or threads
  std::uint64_t completed = 0;  // since the last observation

  bool has_claims = false;  // on the board, now or since the last observation
  bool is_awaited = false;  // and another pool has work that waits

  // A sample of the busy workers.
  std::uint32_t sampled = 0;
  std::uint32_t blocked = 0;
  std::uint32_t lasting = 0;  // runnable, in a job that has lasted
  bool core_freed = false;    // a worker that was counted as computing turned out blocked
  bool fills_cores = false;   // as many of its jobs are runnable as there are cores
};

// What the rule carries from one observation to the next.
struct Memory {
  std::uint32_t width = 0;
  Duration interval{};
  bool is_urgent = false;  // something waited
  Instant next_shrink;
};

enum class Cause : std::uint8_t { kNone, kFloor, kCeiling, kAllBusy, kBlocked, kCores, kIdle };

struct Decision {
  std::uint32_t add = 0;
  std::uint32_t remove = 0;  // idle workers only
  Cause cause = Cause::kNone;
  std::uint32_t width = 0;            // the most workers that may be busy at once
  std::optional<Duration> next_look;  // empty: not until something happens
  Memory memory;
};

// While work waits and jobs complete, the monitor looks at least this often.
inline constexpr Duration kWatchInterval = std::chrono::milliseconds(2);

// Or this often if looks could start nothing, or the jobs are so many that looks take long.
inline constexpr Duration kFullWatchInterval = std::chrono::milliseconds(6);

// While anything waits, or jobs come and go, it looks at least this often.
inline constexpr Duration kAttentiveInterval = std::chrono::milliseconds(20);

std::uint32_t ceiling_of(const Settings& settings);
std::uint32_t spare_threads_of(const Settings& settings);
std::uint32_t floor_of(const Settings& settings);

// How many workers may be busy once `blocked` are known to block: each vouches for one more.
std::uint32_t width_for(std::uint32_t blocked, std::uint32_t cores);

Decision decide(const Settings& settings, const Observation& seen, const Memory& memory);

}  // namespace jobmill::pool
