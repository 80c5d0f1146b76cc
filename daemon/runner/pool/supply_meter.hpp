// Asks the kernel for the cores and the supply, no more often than is worth the time.
#pragma once

#include "base/units.hpp"
#include "pool/pool.hpp"

namespace jobmill::pool {

class SupplyMeter {
 public:
  explicit SupplyMeter(const Machine& machine) : machine_(machine), cores_(machine.count_cores()) {}

  bool is_due(Instant now) const { return now >= next_count_; }

  Supply count(Instant now) {
    if (now - cores_counted_at_ > kCoreRecount) {
      cores_counted_at_ = now;
      cores_ = machine_.count_cores();
    }
    const Supply supply = machine_.count_supply();
    next_count_ = now + (is_ample(supply) ? kAmpleRecount : kScarceRecount);
    return supply;
  }

  std::uint32_t cores() const { return cores_; }

 private:
  static constexpr Duration kCoreRecount = std::chrono::seconds(1);
  static constexpr Duration kScarceRecount = std::chrono::milliseconds(20);
  static constexpr Duration kAmpleRecount = std::chrono::milliseconds(150);

  // More than other programs could take between two counts.
  bool is_ample(const Supply& supply) const {
    constexpr std::int64_t kProcessesForCore = 500;
    const std::int64_t cores = cores_;
    return supply.free[kMemory] >= cores * std::int64_t{kGiB} &&
           supply.free[kProcesses] >= cores * kProcessesForCore;
  }

  const Machine machine_;
  std::uint32_t cores_;
  Instant cores_counted_at_ = Clock::now();
  Instant next_count_;
};

}  // namespace jobmill::pool
