#include "pool/convoy.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace jobmill::pool {

bool makes_a_round(const Endings& endings, Duration length, std::uint32_t width) {
  constexpr Duration kShortestRound = std::chrono::milliseconds(20);
  constexpr std::uint64_t kFewestInRound = 16;
  return length >= kShortestRound &&
         endings.all >= std::max<std::uint64_t>(kFewestInRound, 2UL * width);
}

bool StallWatch::finds_stall(Instant now, const Endings& since_last_call) {
  constexpr Duration kLongestStall = std::chrono::seconds(1);
  const Duration quiet = now - last_progress_;
  if (since_last_call.all > 0) {
    longest_gap_ = std::max(quiet, longest_gap_ * 31 / 32);
    last_progress_ = now;
    return false;
  }
  if (quiet < std::clamp(4 * longest_gap_, shortest_, kLongestStall)) return false;
  last_progress_ = now;
  return true;
}

Convoy::Convoy(Instant now, std::uint32_t width, std::uint32_t narrowest, Duration shortest_stall)
    : narrowest_(narrowest),
      width_(std::max(width, narrowest)),
      round_start_(now),
      stall_watch_(now, shortest_stall) {}

void Convoy::advance(Instant now, std::uint32_t busy, const Endings& since_last_call) {
  round_ += since_last_call;
  if (stall_watch_.finds_stall(now, since_last_call)) {
    proof_.reset();
    begin_round(now, std::max(width_, 2 * std::min(busy, width_)));
  } else if (busy > width_) {
    begin_round(now, width_);  // the jobs of a wider time are still there
  } else if (makes_a_round(round_, now - round_start_, width_)) {
    judge_round(now, busy);
  }
}

void Convoy::idle(Instant now) {
  stall_watch_.restart(now);
  begin_round(now, width_);
}

void Convoy::begin_round(Instant now, std::uint32_t width) {
  width_ = width;
  round_start_ = now;
  round_ = {};
}

void Convoy::judge_round(Instant now, std::uint32_t busy) {
  constexpr double kWorthwhileGain = 1.2;
  constexpr double kRateThatHolds = 0.92;
  constexpr double kMostNewFailures = 0.05;

  const Proof result{width_, round_.rate(now - round_start_), round_.failure_share()};
  if (!proof_) {
    if (!rest_end_) {
      try_wider(now, result, busy);
    } else if (now >= *rest_end_) {
      rest_end_.reset();
      // So that a gain that was only luck does not last.
      if (width_ > narrowest_) {
        try_narrower(now, result);
      } else {
        try_wider(now, result, busy);
      }
    }
    return;
  }

  const Proof before = *std::exchange(proof_, std::nullopt);
  const double gain = result.rate / before.rate;
  const double new_failures = result.failure_share - before.failure_share;
  if (width_ > before.width) {
    if (new_failures > kMostNewFailures) {
      rest(now, before.width);
    } else if (gain >= kWorthwhileGain) {
      try_wider(now, result, busy);
    } else {
      rest(now, std::lround(before.width * std::max(gain, 1.0)));  // as many as brought that gain
    }
  } else if (gain < kRateThatHolds && new_failures >= -kMostNewFailures) {
    try_wider(now, before, before.width);
  } else if (width_ > narrowest_) {
    try_narrower(now, {width_, before.rate, result.failure_share});
  } else {
    rest(now, width_);
  }
}

void Convoy::try_wider(Instant now, const Proof& proof, std::uint32_t busy) {
  const bool is_filled = 2 * busy > proof.width;
  if (is_filled) proof_ = proof;
  begin_round(now, is_filled ? 2 * proof.width : proof.width);
}

void Convoy::try_narrower(Instant now, const Proof& proof) {
  proof_ = proof;
  begin_round(now, std::max(proof.width / 2, narrowest_));
}

// The whole rest is one round, which gives a good figure to compare the next trial with.
void Convoy::rest(Instant now, std::uint32_t width) {
  constexpr Duration kLongestRest = std::chrono::seconds(8);
  constexpr int kFewestRounds = 12;
  rest_end_ = now + std::max(rest_, kFewestRounds * (now - round_start_));
  rest_ = std::min(2 * rest_, kLongestRest);
  begin_round(now, width);
}

}  // namespace jobmill::pool
