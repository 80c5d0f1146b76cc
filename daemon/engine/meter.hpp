// The recent rate and latency of a lane's outcomes. It needs no timer: windows turn on use.
#pragma once

#include <array>
#include <cstdint>

#include "base/clock.hpp"

namespace jobmill::engine {

// Four buckets for each doubling, from a microsecond up.
class Histogram {
 public:
  void add(std::chrono::microseconds latency);
  Histogram& operator+=(const Histogram& other);

  std::uint64_t count() const { return count_; }
  double quantile(double fraction) const;  // in seconds

 private:
  std::array<std::uint32_t, 192> buckets_{};
  std::uint64_t count_ = 0;
};

class Meter {
 public:
  struct Reading {
    Histogram latency;
    double rate = 0;
    double failure_rate = 0;

    Reading& operator+=(const Reading& other);
  };

  void add(Instant now, std::chrono::microseconds latency, bool failed);
  Reading read(Instant now);

  double total_latency() const { return std::chrono::duration<double>(total_latency_).count(); }

 private:
  struct Window {
    Histogram latency;
    std::uint64_t failures = 0;
  };

  void turn(Instant now);

  Instant start_;  // of current_
  Window current_;
  Window previous_;
  std::chrono::microseconds total_latency_{};
};

}  // namespace jobmill::engine
