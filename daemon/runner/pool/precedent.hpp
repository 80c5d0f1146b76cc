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
  // `count` more of the line's jobs may join the `busy` ones.
  Precedent(const Line& line, std::uint32_t busy, std::uint32_t width, std::size_t count,
            Instant now)
      : line_(&line),
        width_(width),
        most_busy_(busy + count),
        has_refused_some_(count < line.queue.size()),
        expiry_(now + kLife) {}

  // How many may start, or nothing if that must be judged again.
  std::optional<std::size_t> count(const Line& line, std::uint32_t busy, std::uint32_t width,
                                   Instant now) const {
    if (&line != line_ || width != width_ || now >= expiry_) return std::nullopt;
    if (busy >= width) return 0;
    if (busy < most_busy_) return std::min(most_busy_ - busy, line.queue.size());
    if (has_refused_some_) return 0;
    return std::nullopt;
  }

 private:
  const Line* line_ = nullptr;
  std::uint32_t width_ = 0;
  std::size_t most_busy_ = 0;
  bool has_refused_some_ = false;  // or else there may be room for more than waited
  Instant expiry_;
};

}  // namespace jobmill::pool
