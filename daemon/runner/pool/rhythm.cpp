#include "pool/rhythm.hpp"

#include <algorithm>
#include <cmath>

namespace jobmill::pool {
namespace {

// Briefer phases even out among the jobs that run, which Profile::load() relies on.
constexpr Duration kLeastComputing = std::chrono::milliseconds(5);
constexpr Duration kLeastAsleep = std::chrono::milliseconds(20);

constexpr double kMostDeviation = 3;

}  // namespace

void Rhythm::learn(Duration computing, Duration asleep) {
  constexpr int kFullTrust = 12;
  constexpr int kJobsRemembered = 24;
  const bool has_both_phases = computing >= kLeastComputing && asleep >= kLeastAsleep;
  if (!has_both_phases) {
    trust_ = std::max(trust_ - 1, 0);
    return;
  }
  trust_ = std::min(trust_ + 1, kFullTrust);
  jobs_ = trust_ == 1 ? 1 : std::min(jobs_ + 1, kJobsRemembered);
  computing_ += (to_seconds(computing) - computing_) / jobs_;
  asleep_ += (to_seconds(asleep) - asleep_) / jobs_;
}

// Jobs do not keep perfect step, so the cores stay full only if a few more run than the average
// calls for.
double Rhythm::slack(std::uint32_t cores) const { return 1 + 2 / std::sqrt(cores / share()); }

Load Rhythm::load(std::uint32_t cores) const {
  return static_cast<Load>(kWholeCore * share() / slack(cores));
}

Duration Rhythm::between_starts(std::uint32_t cores) const {
  return from_seconds(computing_ / cores / slack(cores));
}

bool Rhythm::is_broken_by(Duration computing, Duration asleep) const {
  return to_seconds(computing - kLeastAsleep) > kMostDeviation * computing_ ||
         to_seconds(asleep - kLeastAsleep) > kMostDeviation * asleep_;
}

}  // namespace jobmill::pool
