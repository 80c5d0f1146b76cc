// Workers that queue for one thing look blocked, yet more of them finish no more work. Such a kind
// widens by trial: it doubles, and keeps the new width only if completions rose and the share of
// failures did not. Now and then it tries half. When nothing completes it doubles anyway, since
// jobs may wait for each other.
#pragma once

#include <cstdint>
#include <optional>

#include "base/clock.hpp"

namespace jobmill::pool {

// Jobs that ended in some stretch of time.
struct Endings {
  std::uint64_t all = 0;
  std::uint64_t failed = 0;

  double rate(Duration length) const { return static_cast<double>(all) / to_seconds(length); }
  double failure_share() const {
    return all == 0 ? 0 : static_cast<double>(failed) / static_cast<double>(all);
  }

  Endings& operator+=(const Endings& more) {
    all += more.all;
    failed += more.failed;
    return *this;
  }
};

// Tells a usual gap between endings from a standstill.
class StallWatch {
 public:
  StallWatch(Instant now, Duration shortest) : shortest_(shortest), last_progress_(now) {}

  // Says so once for each stall's length.
  bool finds_stall(Instant now, const Endings& since_last_call);
  void restart(Instant now) { last_progress_ = now; }

 private:
  Duration shortest_;
  Instant last_progress_;
  Duration longest_gap_{};  // of late
};

class Convoy {
 public:
  Convoy(Instant now, std::uint32_t width, std::uint32_t narrowest, Duration shortest_stall);

  // The most workers that may be busy.
  std::uint32_t width() const { return width_; }

  // One of these is called every few milliseconds: the second if no work waits, since the rate
  // then says nothing of the width.
  void advance(Instant now, std::uint32_t busy, const Endings& since_last_call);
  void idle(Instant now);

 private:
  static constexpr Duration kFirstRest = std::chrono::milliseconds(250);

  // What one width gave, while another is on trial.
  struct Proof {
    std::uint32_t width;
    double rate;
    double failure_share;
  };

  void begin_round(Instant now, std::uint32_t width);
  void judge_round(Instant now, std::uint32_t busy);
  void try_wider(Instant now, const Proof& proof, std::uint32_t busy);
  void try_narrower(Instant now, const Proof& proof);
  void rest(Instant now, std::uint32_t width);

  std::uint32_t narrowest_;
  std::uint32_t width_;
  Instant round_start_;
  Endings round_;

  std::optional<Proof> proof_;
  std::optional<Instant> rest_end_;  // after a trial that failed
  Duration rest_ = kFirstRest;
  StallWatch stall_watch_;
};

// Whether enough has ended to tell the rate at this width.
bool makes_a_round(const Endings& endings, Duration length, std::uint32_t width);

}  // namespace jobmill::pool
