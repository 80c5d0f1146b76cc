// The status line of a command that sees many jobs through: a bar, a rate and the time left.
#pragma once

#include <optional>

#include "base/clock.hpp"

namespace jobmill::cli {

class ProgressLine {
 public:
  static constexpr Duration kInterval = std::chrono::milliseconds(200);

  struct Counts {
    std::size_t done = 0;
    std::size_t failed = 0;          // of those
    std::optional<double> fraction;  // where the total is known
  };

  // What was done before does not count towards the rate.
  explicit ProgressLine(std::size_t done_before = 0) : done_before_(done_before) {}

  void show(const Counts& counts) const;
  Duration elapsed() const { return Clock::now() - start_; }

 private:
  std::size_t done_before_;
  Instant start_ = Clock::now();
};

}  // namespace jobmill::cli
