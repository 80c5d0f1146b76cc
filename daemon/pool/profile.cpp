#include "pool/profile.hpp"

#include <algorithm>

namespace jobmill::pool {

void Profile::learn_wall_time(Duration each) {
  // One batch that lost its core for a time slice must not make light work look heavy.
  constexpr int kSteepestRise = 3;
  each = std::max(each, Duration(1));
  wall_time_ = is_known() ? std::min((wall_time_ + each) / 2, wall_time_ * kSteepestRise) : each;
  if (is_light()) {
    cpu_time_ = wall_time_;
    runnable_share_ = 1;
    looks_ = 0;
  }
}

void Profile::learn_cpu_time(Duration cpu, Duration wall) {
  cpu_time_ = cpu_time_ == Duration::zero() ? cpu : (cpu_time_ + cpu) / 2;
  // Only a lower bound: the rest of the time may have been spent waiting for a core.
  const double share = std::min(1.0, to_seconds(cpu) / to_seconds(std::max(wall, Duration(1))));
  if (share > runnable_share_) runnable_share_ += (share - runnable_share_) / 4;
}

void Profile::learn_state(bool runnable, std::uint32_t peers) {
  // A few workers give few looks, and need only a rough share.
  const std::uint32_t memory = std::clamp(peers * 2, 4U, 128U);
  looks_ = std::min(looks_ + 1, memory);
  runnable_share_ += ((runnable ? 1 : 0) - runnable_share_) / (looks_ + 1);
}

void Profile::learn_stall() { wall_time_ = std::max(wall_time_, 2 * kLight); }

std::size_t Profile::batch_size() const {
  constexpr Duration kBatchTime = std::chrono::microseconds(50);
  constexpr std::size_t kLargestBatch = 512;
  return is_light() ? std::min<std::size_t>(kBatchTime / wall_time_, kLargestBatch) : 1;
}

Load Profile::load() const {
  if (delegates_) return kWholeCore;
  // Work that often sleeps wakes at random, so cores stay full only if some of it queues for them.
  // It is counted at a quarter of its share, and work that hardly sleeps at a whole core.
  constexpr double kComputing = 0.9;
  const double share = std::min(1.0, runnable_share_ / kComputing);
  return static_cast<Load>(kWholeCore * share * (1 + 3 * share * share) / 4);
}

}  // namespace jobmill::pool
