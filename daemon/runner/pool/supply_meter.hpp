// Asks the kernel for the cores and the supply, no more often than is worth the time.
#pragma once

#include "pool/pool.hpp"

namespace jobmill::pool {

class SupplyMeter {
 public:
  explicit SupplyMeter(const Machine& machine) : machine_(machine), cores_(machine.count_cores()) {}

  bool is_due(Instant now) const { return now - supply_counted_at_ >= kSupplyRecount; }

  Supply count(Instant now) {
    supply_counted_at_ = now;
    if (now - cores_counted_at_ > kCoreRecount) {
      cores_counted_at_ = now;
      cores_ = machine_.count_cores();
    }
    return machine_.count_supply();
  }

  std::uint32_t cores() const { return cores_; }

 private:
  static constexpr Duration kCoreRecount = std::chrono::seconds(1);
  static constexpr Duration kSupplyRecount = std::chrono::milliseconds(20);

  const Machine machine_;
  std::uint32_t cores_;
  Instant cores_counted_at_ = Clock::now();
  Instant supply_counted_at_;
};

}  // namespace jobmill::pool
