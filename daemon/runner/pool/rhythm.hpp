// Some jobs sleep for long and also compute for long, as when they load and then parse. What they
// do at one moment says nothing of the next, so they are judged over whole jobs: each claims its
// average share of a core throughout, and they start no faster than the cores can finish them.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/clock.hpp"
#include "pool/amounts.hpp"

namespace jobmill::pool {

class Rhythm {
 public:
  void learn(Duration computing, Duration asleep);
  void doubt() { trust_ = std::max(trust_ - 2, 0); }

  // The rest mean something only while this holds.
  bool is_known() const { return trust_ >= kEnoughTrust; }

  double share() const { return computing_ / (computing_ + asleep_); }
  Load load(std::uint32_t cores) const;
  Duration between_starts(std::uint32_t cores) const;

  // Whether a job that has got this far is not like the others.
  bool is_broken_by(Duration computing, Duration asleep) const;

 private:
  static constexpr int kEnoughTrust = 3;

  double slack(std::uint32_t cores) const;

  double computing_ = 0;  // seconds for a job
  double asleep_ = 0;
  int jobs_ = 0;  // that those are the mean of
  int trust_ = 0;
};

}  // namespace jobmill::pool
