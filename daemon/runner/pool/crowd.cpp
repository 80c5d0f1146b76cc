#include "pool/crowd.hpp"

#include <algorithm>
#include <cmath>

namespace jobmill::pool {
namespace {

constexpr double kFewestForCore = 8;
constexpr double kWeightForCore = 2;  // in jobs

// One or two may be chance, among hundreds that sleep.
constexpr std::uint32_t kFewestSeen = 3;

constexpr double kLooksRemembered = 4;

// A change takes a system call for each member.
constexpr int kLeastChange = 4;

// As in sched(7), each step of the nice value weighs 1.25 times less.
int niceness_for(double size, std::uint32_t cores) {
  constexpr double kStep = 1.25;
  const double excess = std::max(size / (kWeightForCore * cores), 1.0);
  return static_cast<int>(std::lround(std::log(excess) / std::log(kStep)));
}

}  // namespace

void Crowd::review(const Sample& sample) {
  const double seen = 1.0 * sample.busy * sample.members / std::max(sample.looks, 1U);
  const bool is_plain = sample.members >= kFewestSeen && seen >= kFewestForCore * sample.cores;
  if (niceness_ == 0) {
    if (!is_plain) return;
    size_ = 0;
  }
  size_ += (seen - size_) / kLooksRemembered;
  if (is_plain) size_ = std::max(size_, seen);
  size_ = std::min<double>(size_, sample.busy);
  const int wanted = niceness_for(size_, sample.cores);
  if (wanted == 0 || std::abs(wanted - niceness_) >= kLeastChange) niceness_ = wanted;
}

}  // namespace jobmill::pool
