// Workers queued for a lock look blocked, yet more of them finish no more work. While most blocked
// workers wait for locks, the pool widens by trial: it doubles, and keeps the new width only if
// completions rose. When nothing completes it doubles anyway, since jobs may wait for each other.
#pragma once

#include <cstdint>
#include <optional>

#include "base/clock.hpp"

namespace jobmill::pool {

class Convoy {
 public:
  Convoy(Instant now, std::uint32_t width, std::uint32_t narrowest);

  // Takes the completions since the last call, and gives the most workers that may be busy.
  std::uint32_t advance(Instant now, std::uint32_t busy, std::uint64_t completed);

 private:
  static constexpr Duration kFirstRest = std::chrono::milliseconds(250);

  void begin_round(Instant now, std::uint32_t width);
  void judge_round(Instant now, std::uint32_t busy);

  std::uint32_t narrowest_;
  std::uint32_t width_;
  Instant round_start_;
  std::uint64_t round_completed_ = 0;

  std::uint32_t proven_width_ = 0;  // zero unless a wider one is on trial
  double proven_rate_ = 0;
  std::optional<Instant> rest_end_;  // after a trial that failed
  Duration rest_ = kFirstRest;

  Instant last_progress_;
  Duration longest_gap_{};  // between completions, of late
};

}  // namespace jobmill::pool
