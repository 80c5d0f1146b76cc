// What the pool has learnt about one kind of work, and what it expects of the next piece.
// No threads and no clocks: measurements are passed in.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/clock.hpp"
#include "pool/amounts.hpp"

namespace jobmill::pool {

class Profile {
 public:
  void learn_wall_time(Duration each, std::int64_t pieces = 1);
  void learn_cpu_time(Duration cpu, Duration wall);

  // One look at a worker on this kind, among `peers` that are on it. `is_helped` says that it
  // counts as runnable only for the sake of other threads.
  void learn_state(bool runnable, bool is_helped, std::uint32_t peers);

  // How many threads each of its runnable jobs had runnable.
  void learn_breadth(double threads);

  // It waits for other programs. Those differ from job to job, so each is taken to compute.
  void learn_delegation() { delegates_ = true; }

  // A piece was found asleep. However quick most are, the kind is not light for a while.
  void learn_sleep();

  Duration wall_time() const { return wall_time_; }
  double runnable_share() const { return runnable_share_; }
  double breadth() const { return breadth_; }
  bool is_known() const { return wall_time_ > Duration::zero(); }
  bool delegates() const { return delegates_; }

  // Other threads or processes do its work, and one look cannot take in all of them.
  bool works_by_proxy() const { return delegates_ || helped_share_ > 0.5; }

  // Light work takes less time than waking a thread does.
  bool is_light() const {
    return is_known() && wall_time_ < kLight && probation_ == 0 && !delegates_;
  }
  bool computes_long() const { return is_known() && cpu_time_ >= kLong; }

  std::size_t batch_size() const;
  Load load() const;
  Load load_when_runnable(Duration age = {}) const;

 private:
  static constexpr Duration kLight = std::chrono::microseconds(25);
  static constexpr Duration kLong = std::chrono::milliseconds(2);

  Duration wall_time_{};
  Duration cpu_time_{};
  double runnable_share_ = 1;  // of its time, running or waiting for a core
  double helped_share_ = 0;
  double breadth_ = 1;
  std::uint32_t looks_ = 0;
  std::int64_t probation_ = 0;  // in pieces
  bool delegates_ = false;
};

}  // namespace jobmill::pool
