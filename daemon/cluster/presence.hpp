// Whether NATS has been away lately. While it is, no host can say that it is alive, so on its
// return it takes them all for dead. Each host gets ack_wait from then to show otherwise.
#pragma once

#include <algorithm>
#include <optional>

#include "base/clock.hpp"

namespace jobmill::cluster {

class Presence {
 public:
  explicit Presence(Duration ack_wait) : ack_wait_(ack_wait) {}

  // JetStream is asked something several times within ack_wait, so a long silence is an absence.
  void note_answer(Instant now) {
    if (is_away(now)) {
      has_returned_ = last_answer_.has_value();
      back_since_ = now;
    }
    is_cut_off_ = false;
    last_answer_ = now;
  }
  void note_disconnection() { is_cut_off_ = true; }

  // How much longer other hosts have. It may also have been away just before our own start.
  Duration grace(Instant now) const {
    return is_away(now) ? ack_wait_ : std::max(back_since_ + ack_wait_ - now, Duration::zero());
  }

  // The same, but only after an absence that we have seen ourselves.
  Duration certain_grace(Instant now) const {
    return has_returned_ || (last_answer_ && is_away(now)) ? grace(now) : Duration::zero();
  }

 private:
  bool is_away(Instant now) const {
    return is_cut_off_ || !last_answer_ || now - *last_answer_ > ack_wait_ / 2;
  }

  const Duration ack_wait_;
  std::optional<Instant> last_answer_;
  Instant back_since_;
  bool is_cut_off_ = false;
  bool has_returned_ = false;
};

}  // namespace jobmill::cluster
