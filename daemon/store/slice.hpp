// The time for one step of long work on the store's thread. Commits wait behind a step, so each is
// short, and says where to go on.
#pragma once

#include <cstdint>

#include "base/clock.hpp"

namespace jobmill::store {

class Slice {
 public:
  static constexpr Duration kUsualLength = std::chrono::milliseconds(2);

  // `most_bytes` bounds the pages that a step changes, which the log must have room for.
  explicit Slice(Duration length = kUsualLength, std::size_t most_bytes = SIZE_MAX)
      : end_(Clock::now() + length), most_bytes_(most_bytes) {}

  // Counts a piece of work that has handled so many bytes.
  void count(std::size_t bytes = 0) {
    constexpr std::size_t kForAny = 512;
    constexpr std::size_t kBetweenLooks = 32 * kForAny;
    bytes_ += bytes;
    since_look_ += kForAny + bytes;
    if (since_look_ >= kBetweenLooks) look_at_clock();
  }

  void look_at_clock() {
    since_look_ = 0;
    is_over_ = bytes_ >= most_bytes_ || Clock::now() >= end_;
  }

  bool is_over() const { return is_over_; }

 private:
  const Instant end_;
  const std::size_t most_bytes_;
  std::size_t bytes_ = 0;
  std::size_t since_look_ = 0;
  bool is_over_ = false;
};

}  // namespace jobmill::store
