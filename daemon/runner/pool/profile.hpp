// What the pool has learnt about one kind of work, and what it expects of the next piece.
// No threads and no clocks: measurements are passed in.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/clock.hpp"

namespace jobmill::pool {

// Demand for the CPU, in parts of a core. Whole numbers, so that a running sum stays exact.
using Load = std::uint64_t;
inline constexpr Load kWholeCore = 1 << 16;

class Profile {
 public:
  void learn_wall_time(Duration each, std::int64_t pieces = 1);
  void learn_cpu_time(Duration cpu, Duration wall);

  // One look at a worker on this kind, among `peers` that are on it.
  void learn_state(bool runnable, std::uint32_t peers);

  // It waits for other programs. Those differ from job to job, so nothing is predicted of them.
  void learn_delegation() { delegates_ = true; }

  // A piece was found asleep. However quick most are, the kind is not light for a while.
  void learn_sleep();

  Duration wall_time() const { return wall_time_; }
  bool is_known() const { return wall_time_ > Duration::zero() && !delegates_; }

  // Light work takes less time than waking a thread does.
  bool is_light() const { return is_known() && wall_time_ < kLight && probation_ == 0; }
  bool computes_long() const { return is_known() && cpu_time_ >= kLong; }

  std::size_t batch_size() const;
  Load load() const;

 private:
  static constexpr Duration kLight = std::chrono::microseconds(25);
  static constexpr Duration kLong = std::chrono::milliseconds(2);

  Duration wall_time_{};
  Duration cpu_time_{};
  double runnable_share_ = 1;  // of its time, running or waiting for a core
  std::uint32_t looks_ = 0;
  std::int64_t probation_ = 0;  // in pieces
  bool delegates_ = false;
};

}  // namespace jobmill::pool
