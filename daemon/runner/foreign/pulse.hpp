// How promptly an interpreter, or its loop, gets round to things, as told by pings.
//
// A thread that waits for the interpreter's lock looks asleep to the kernel, and so does a
// coroutine that waits for its loop. But a ping waits in the same queue. So only a window of jobs
// may be sent beyond the last answered ping, and the window follows the delay: a process takes new
// jobs exactly as fast as it has time for them. No clocks: time is passed in.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "base/clock.hpp"

namespace jobmill::foreign {

class Pulse {
 public:
  // Gives the sending's number.
  std::uint64_t note_sending() { return ++sent_; }
  bool has_taken(std::uint64_t sending) const { return sending <= confirmed_; }

  // `present` is the number of sendings that have not ended.
  bool has_room(std::uint32_t present, Instant now) const;
  bool wants_ping(std::uint32_t present, Instant now) const;
  void ask_for_ping() { is_asked_ = true; }

  void note_ping(Instant now);
  void note_pong(Instant now);

  // How long the present ping has been out.
  Duration silence(Instant now) const { return ping_at_ ? now - *ping_at_ : Duration(); }
  bool is_contended(Instant now) const { return std::max(last_delay_, silence(now)) > kPrompt; }
  bool is_stalled(Instant now) const { return silence(now) > kStall; }

  // In all.
  Duration time_stalled(Instant now) const {
    return stalled_ + (is_stalled(now) ? silence(now) : Duration());
  }

 private:
  static constexpr Duration kPrompt = std::chrono::milliseconds(1);
  static constexpr Duration kStall = std::chrono::milliseconds(30);
  static constexpr std::uint32_t kNarrowest = 4;

  std::uint64_t sent_ = 0;
  std::uint64_t pinged_ = 0;  // as sent_ was then
  std::uint64_t confirmed_ = 0;
  std::uint32_t window_ = 4 * kNarrowest;
  std::optional<Instant> ping_at_;
  Instant pong_at_;
  Duration last_delay_{};
  Duration stalled_{};
  bool is_asked_ = false;
};

}  // namespace jobmill::foreign
