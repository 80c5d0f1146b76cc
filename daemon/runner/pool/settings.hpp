// What an operator can set for a pool. It crosses the link as bytes.
#pragma once

#include <cstdint>

#include "base/clock.hpp"

namespace jobmill::pool {

enum class GrowWhen : std::uint8_t { kBlocked, kBusy };

// A number of threads: a count, a multiple of tasks_per_request, or (as zero) automatic.
struct Amount {
  std::uint32_t value = 0;
  bool is_multiple = false;

  std::uint32_t resolve(std::uint32_t unit) const { return is_multiple ? value * unit : value; }
  bool operator==(const Amount&) const = default;
};

struct Settings {
  GrowWhen grow_when = GrowWhen::kBlocked;
  std::uint32_t tasks_per_request = 1;
  Amount min_threads{2};  // at least 1; max_threads wins where the two disagree
  std::uint32_t max_threads = 500;
  Amount grow_step;
  Amount shrink_step;
  std::uint32_t batch = 0;  // zero is automatic
  Duration idle_timeout = std::chrono::seconds(10);

  // Threads above max_threads, for work that has none running yet.
  std::uint32_t spare_threads = 0;

  bool operator==(const Settings&) const = default;
};

}  // namespace jobmill::pool
