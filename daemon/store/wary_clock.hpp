// The date, for deleting by age. A wall clock that jumps may be wrong, and a deletion cannot be
// undone, so a jump is believed only once it has held for an hour. Until then the earlier of the
// two dates counts.
#pragma once

#include <algorithm>

#include "base/clock.hpp"

namespace jobmill::store {

class WaryClock {
 public:
  // `known` is the latest date that is on record from before the start.
  WaryClock(WallTime known, Instant now) : date_(known), read_at_(now), doubted_since_(now) {}

  WallTime read(WallTime wall, Instant now) {
    date_ += std::chrono::floor<WallTime::duration>(now - read_at_);
    read_at_ = now;
    const WallTime::duration jump = wall - date_;
    if (std::chrono::abs(jump - jump_) > kDrift) doubted_since_ = now;
    jump_ = jump;
    if (std::chrono::abs(jump) <= kDrift || now - doubted_since_ >= kProbation) {
      date_ = wall;
      jump_ = {};
    }
    return std::min(date_, wall);
  }

  // When the date may next leap, as of the last read().
  Instant next_leap() const {
    return jump_ == WallTime::duration::zero() ? Instant::max() : doubted_since_ + kProbation;
  }

 private:
  static constexpr auto kDrift = std::chrono::minutes(5);
  static constexpr auto kProbation = std::chrono::hours(1);

  WallTime date_;
  Instant read_at_;
  WallTime::duration jump_{};
  Instant doubted_since_;
};

}  // namespace jobmill::store
