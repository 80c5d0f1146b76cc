// Notices a pool that is at its ceiling with every worker blocked and nothing ending, as when its
// jobs wait for others of their own.
#pragma once

#include <algorithm>

#include "pool/sizing.hpp"

namespace jobmill::pool {

class Standstill {
 public:
  // Gives whether it has lasted long enough to be reported.
  bool review(const Observation& seen, bool work_waits_at_ceiling) {
    constexpr Duration kWorthReport = std::chrono::seconds(5);
    // A job that polls for what it waits for is now and then seen runnable.
    if (seen.sampled > 0) {
      blocked_share_ += (1.0 * seen.blocked / seen.sampled - blocked_share_) / 16;
    }
    const bool is_stuck = work_waits_at_ceiling && seen.completed == 0 && blocked_share_ > 0.5;
    since_ = is_stuck ? std::min(since_, seen.now) : Instant::max();
    return since_ <= seen.now - kWorthReport;
  }

  Instant since() const { return since_; }

 private:
  double blocked_share_ = 0;  // of the busy workers, lately
  Instant since_ = Instant::max();
};

}  // namespace jobmill::pool
