#include "foreign/pulse.hpp"

namespace jobmill::foreign {

bool Pulse::has_room(std::uint32_t present, Instant now) const {
  return std::min<std::uint64_t>(sent_ - confirmed_, present) < window_ && !is_stalled(now);
}

// A job that is alone queues behind nothing, and a ping would only interrupt it.
bool Pulse::wants_ping(std::uint32_t present, Instant now) const {
  constexpr Duration kRoutine = std::chrono::milliseconds(20);
  if (ping_at_ || present == 0) return false;
  const bool fills_window = 4 * std::min<std::uint64_t>(sent_ - confirmed_, present) >= window_;
  return is_asked_ || (present > 1 && fills_window) || now - pong_at_ >= kRoutine;
}

void Pulse::note_ping(Instant now) {
  ping_at_ = now;
  pinged_ = sent_;
  is_asked_ = false;
}

void Pulse::note_pong(Instant now) {
  constexpr Duration kQuick = std::chrono::milliseconds(4);
  constexpr Duration kSlow = std::chrono::milliseconds(12);
  constexpr std::uint32_t kWidest = 512;
  if (!ping_at_) return;
  last_delay_ = silence(now);
  stalled_ = time_stalled(now);
  const bool was_full = sent_ - confirmed_ >= window_;
  if (last_delay_ > kSlow) {
    window_ = std::max(window_ / 2, kNarrowest);
  } else if (last_delay_ < kQuick && was_full) {
    window_ = std::min(window_ + window_ / 2, kWidest);
  }
  confirmed_ = pinged_;
  ping_at_.reset();
  pong_at_ = now;
}

}  // namespace jobmill::foreign
