// Finds out whether more jobs of one kind at once bring more completions, and limits them where
// they do not. No threads and no clocks: measurements are passed in.
//
// Blocked work widens freely, since mostly that pays and trials take time. If its jobs then take
// far longer than they need, or begin to fail, they probably queue for something. The kind is then
// narrowed to the width that would do, and stays narrow for as long as its rate holds. Work that
// waits for locks shows itself, and is limited at once. Either way, a Convoy goes on from there.
#pragma once

#include <cstdint>
#include <optional>

#include "pool/convoy.hpp"
#include "pool/lengths.hpp"

namespace jobmill::pool {

class Throttle {
 public:
  // The kind as the monitor found it.
  struct Moment {
    Instant now;
    std::uint32_t busy = 0;
    bool work_waits = false;
    double blocked_share = 1;   // of its jobs' time; for the rest they run, or wait for a core
    std::uint32_t blocked = 0;  // of those that were looked at
    std::uint32_t locked = 0;
    std::uint32_t narrowest_for_locks = 1;
  };

  // The kind had nothing running or waiting, so what comes may be unlike what was.
  void begin_burst(Instant now, Duration idle_for);

  // Gives whether the job is one of the first of its burst, which note_end() is to be told.
  bool note_start();
  void note_end(Instant started, Duration length, bool has_failed, bool was_early);
  void note_void(Instant started, bool was_early);  // in place of note_end()

  void review(const Moment& moment);

  // The most jobs that may run, while `busy` do.
  std::uint32_t limit(std::uint32_t busy, Instant now) const;

 private:
  // What has been seen since `start`, with the kind in demand throughout.
  struct Window {
    Instant start;
    Instant end;
    Endings endings;
    double job_seconds = 0;

    Duration length() const { return end - start; }
    double success_rate() const { return endings.rate(length()) * (1 - endings.failure_share()); }
    double mean_busy() const { return job_seconds / to_seconds(length()); }
    double job_length() const { return job_seconds / static_cast<double>(endings.all); }
  };

  // It is on trial until there is a convoy.
  struct Narrowing {
    Instant began;
    std::uint32_t width;
    std::uint32_t width_before;
    double rate_before;
    Duration unhindered;
    StallWatch stall_watch;
    bool was_slow = false;  // in the last round of its trial
  };

  std::uint32_t width() const;
  double slowness() const;  // of the window, during a narrowing
  void follow_locks(const Moment& moment);
  bool may_narrow(const Moment& moment) const;
  bool looks_crowded(const Moment& moment) const;
  void consider_narrowing(const Moment& moment);
  void judge_trial(const Moment& moment);
  void check_narrow_rate(const Moment& moment);
  void give_up_narrowing(Instant now);

  Lengths lengths_;
  Endings unreviewed_;
  Instant last_ending_;
  std::optional<Window> window_;
  Instant in_demand_since_;
  double locked_share_ = 0;

  bool was_slow_ = false;                   // in the last whole window
  std::optional<std::uint32_t> paused_at_;  // this width, until the next review
  std::optional<Narrowing> narrowing_;
  std::optional<Convoy> convoy_;  // without a narrowing, it is for locks
  Instant next_narrowing_;

  Instant lowered_at_;
  std::uint32_t started_since_lowered_ = 0;  // and still running
};

}  // namespace jobmill::pool
