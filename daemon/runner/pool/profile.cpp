#include "pool/profile.hpp"

#include <algorithm>

namespace jobmill::pool {

void Profile::learn_wall_time(Duration each, std::int64_t pieces) {
  // One batch that lost its core for a time slice must not make light work look heavy.
  constexpr int kSteepestRise = 3;
  each = std::max(each, Duration(1));
  wall_time_ = is_known() ? std::min((wall_time_ + each) / 2, wall_time_ * kSteepestRise) : each;
  probation_ -= std::min(probation_, pieces);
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
  constexpr Duration kMemory = std::chrono::milliseconds(3);
  const double weight = to_seconds(cpu) / to_seconds(cpu + kMemory);
  if (share > runnable_share_) runnable_share_ += (share - runnable_share_) * weight;
}

void Profile::learn_state(bool runnable, bool is_helped, std::uint32_t peers) {
  // A few workers give few looks, and need only a rough share.
  const std::uint32_t memory = std::clamp(peers * 2, 4U, 128U);
  looks_ = std::min(looks_ + 1, memory);
  runnable_share_ += ((runnable ? 1 : 0) - runnable_share_) / (looks_ + 1);
  helped_share_ += ((is_helped ? 1 : 0) - helped_share_) / std::min(looks_, 32U);
}

void Profile::learn_breadth(double threads) {
  constexpr double kHardlyMore = 1.01;
  breadth_ += (threads - breadth_) / 4;
  if (breadth_ < kHardlyMore) breadth_ = 1;
}

void Profile::learn_sleep() {
  constexpr std::int64_t kProbation = 2000;
  probation_ = kProbation;
}

std::size_t Profile::batch_size() const {
  constexpr Duration kBatchTime = std::chrono::microseconds(50);
  constexpr std::size_t kLargestBatch = 512;
  return is_light() ? std::min<std::size_t>(kBatchTime / wall_time_, kLargestBatch) : 1;
}

// Each hand-over to a helper thread and back leaves a core idle for a moment, too briefly for the
// monitor to fill it. Brief jobs have many of those, so three of them get two cores.
Load Profile::load_when_runnable(Duration age) const {
  constexpr Duration kBrief = std::chrono::milliseconds(30);
  constexpr double kOftenHelped = 0.2;
  const auto whole = static_cast<Load>(breadth_ * kWholeCore);
  if (delegates_ || helped_share_ < kOftenHelped) return whole;
  const bool is_brief = is_known() && std::max(wall_time_, age) < kBrief;
  return is_brief ? whole - whole / 3 : whole;
}

Load Profile::load() const {
  if (works_by_proxy()) return load_when_runnable();
  // Work that sleeps wakes at random, so cores stay full only if some of it queues for them. With
  // the square of the share, the queue settles near the square root of the number of workers.
  constexpr double kComputing = 0.9;
  const double share = runnable_share_;
  if (share >= kComputing) return load_when_runnable();
  return static_cast<Load>(kWholeCore * share * share / 2);
}

}  // namespace jobmill::pool
