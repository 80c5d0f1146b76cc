// Where many jobs of one line run, one that starts in another's place changes little. So the last
// verdict on that line stands for a moment. No threads and no clocks.
#pragma once

#include <algorithm>
#include <optional>

#include "pool/backlog.hpp"

namespace jobmill::pool {

class Precedent {
 public:
  static constexpr std::uint32_t kFewestRunning = 32;
  static constexpr Duration kLife = std::chrono::microseconds(200);

  Precedent() = default;  // it covers nothing
  // With at most `width` workers allowed, `most_busy` might be at work.
  Precedent(const Line& line, std::uint32_t width, std::size_t most_busy, Instant now)
      : line_(&line), width_(width), most_busy_(most_busy), expiry_(now + kLife) {}

  // How many may start, or nothing if that must be judged again.
  std::optional<std::size_t> count(const Line& line, std::uint32_t busy, std::uint32_t width,
                                   Instant now) const {
    if (&line != line_ || width != width_ || now >= expiry_) return std::nullopt;
    const std::size_t most_busy = std::min<std::size_t>(most_busy_, width);
    return std::min(most_busy - std::min<std::size_t>(most_busy, busy), line.queue.size());
  }

 private:
  const Line* line_ = nullptr;
  std::uint32_t width_ = 0;
  std::size_t most_busy_ = 0;
  Instant expiry_;
};

}  // namespace jobmill::pool
