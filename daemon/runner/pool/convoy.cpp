#include "pool/convoy.hpp"

#include <algorithm>
#include <utility>

namespace jobmill::pool {

Convoy::Convoy(Instant now, std::uint32_t width, std::uint32_t narrowest)
    : narrowest_(narrowest),
      width_(std::max(width, narrowest)),
      round_start_(now),
      last_progress_(now) {}

std::uint32_t Convoy::advance(Instant now, std::uint32_t busy, std::uint64_t completed) {
  constexpr Duration kShortestStall = std::chrono::milliseconds(15);
  constexpr Duration kLongestStall = std::chrono::seconds(1);
  constexpr Duration kShortestRound = std::chrono::milliseconds(20);
  constexpr std::uint64_t kFewestInRound = 16;

  const Duration quiet = now - last_progress_;
  if (completed > 0) {
    longest_gap_ = std::max(quiet, longest_gap_ * 31 / 32);
    last_progress_ = now;
    round_completed_ += completed;
    const bool enough = round_completed_ >= std::max<std::uint64_t>(kFewestInRound, 2UL * width_);
    if (enough && now - round_start_ >= kShortestRound) judge_round(now, busy);
  } else if (quiet >= std::clamp(4 * longest_gap_, kShortestStall, kLongestStall)) {
    last_progress_ = now;
    proven_width_ = 0;
    begin_round(now, std::max(width_, 2 * busy));
  }
  return width_;
}

void Convoy::begin_round(Instant now, std::uint32_t width) {
  width_ = width;
  round_start_ = now;
  round_completed_ = 0;
}

void Convoy::judge_round(Instant now, std::uint32_t busy) {
  constexpr double kWorthwhileGain = 1.35;
  constexpr Duration kLongestRest = std::chrono::seconds(8);

  const double rate = static_cast<double>(round_completed_) / to_seconds(now - round_start_);
  const std::uint32_t before = std::exchange(proven_width_, 0);
  if (before > 0 && rate < proven_rate_ * kWorthwhileGain) {
    rest_end_ = now + rest_;
    rest_ = std::min(2 * rest_, kLongestRest);
    begin_round(now, before);
  } else if (rest_end_ && now >= *rest_end_) {
    // Trials start again from below, so that a gain that was only luck does not last.
    rest_end_.reset();
    begin_round(now, std::max(width_ / 2, narrowest_));
  } else if (!rest_end_ && 2 * busy > width_) {
    proven_width_ = width_;
    proven_rate_ = rate;
    begin_round(now, 2 * width_);
  } else {
    begin_round(now, width_);
  }
}

}  // namespace jobmill::pool
