// How many unstarted jobs a pool would like to hold so as not to run dry: a few for long work,
// thousands for light work.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/clock.hpp"

namespace jobmill::pool {

class Lookahead {
 public:
  void note_ends(Duration each, std::int64_t count) {
    constexpr double kFading = 0.875;
    seconds_ = seconds_ * kFading + to_seconds(each * count);
    pieces_ = pieces_ * kFading + static_cast<double>(count);
  }

  // As many as so many workers get through in that time.
  std::size_t jobs_in(Duration time, double workers) const {
    return static_cast<std::size_t>(std::min(pace_of(workers) * to_seconds(time), kMost));
  }

  // `batch` is zero where it is automatic.
  std::size_t jobs_for(double workers, std::uint32_t width, std::uint32_t batch) const {
    constexpr double kSecondsAhead = 0.002;
    constexpr double kLeast = 16;
    // Enough for the pool to double, or for workers that started together to end together.
    const double growth = width / 2.0;
    const double wanted = pace_of(workers) * kSecondsAhead + growth + workers * batch;
    return static_cast<std::size_t>(std::clamp(wanted, kLeast, kMost));
  }

 private:
  static constexpr double kMost = 4096;

  double pace_of(double workers) const { return seconds_ > 0 ? workers * pieces_ / seconds_ : 0; }

  double seconds_ = 0;  // fading sums, whose ratio is the time a piece takes
  double pieces_ = 0;
};

}  // namespace jobmill::pool
