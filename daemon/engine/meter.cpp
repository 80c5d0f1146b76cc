#include "engine/meter.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace jobmill::engine {
namespace {

constexpr Duration kMeterWindow = std::chrono::seconds(5);
constexpr std::uint64_t kBucketsPerDoubling = 4;

}  // namespace

void Histogram::add(std::chrono::microseconds latency) {
  const std::uint64_t value = std::max<std::int64_t>(latency.count(), 0) + kBucketsPerDoubling;
  const std::uint64_t shift = std::bit_width(value) - std::bit_width(kBucketsPerDoubling);
  const std::size_t bucket = shift * kBucketsPerDoubling + (value >> shift) % kBucketsPerDoubling;
  ++buckets_[std::min(bucket, buckets_.size() - 1)];
  ++count_;
}

Histogram& Histogram::operator+=(const Histogram& other) {
  for (std::size_t at = 0; at < buckets_.size(); ++at) buckets_[at] += other.buckets_[at];
  count_ += other.count_;
  return *this;
}

double Histogram::quantile(double fraction) const {
  std::uint64_t seen = 0;
  for (std::size_t bucket = 0; bucket < buckets_.size() && count_ > 0; ++bucket) {
    seen += buckets_[bucket];
    if (static_cast<double>(seen) < fraction * static_cast<double>(count_)) continue;
    const double middle =
        0.5 + static_cast<double>(kBucketsPerDoubling + bucket % kBucketsPerDoubling);
    const auto shift = static_cast<int>(bucket / kBucketsPerDoubling);
    return (std::ldexp(middle, shift) - kBucketsPerDoubling) / std::micro::den;
  }
  return 0;
}

Meter::Reading& Meter::Reading::operator+=(const Reading& other) {
  latency += other.latency;
  rate += other.rate;
  failure_rate += other.failure_rate;
  return *this;
}

void Meter::add(Instant now, std::chrono::microseconds latency, bool failed) {
  turn(now);
  current_.latency.add(latency);
  if (failed) ++current_.failures;
  total_latency_ += latency;
}

Meter::Reading Meter::read(Instant now) {
  turn(now);
  Reading reading{current_.latency};
  reading.latency += previous_.latency;
  const Duration earlier = previous_.latency.count() > 0 ? kMeterWindow : Duration::zero();
  const double seconds = std::max(1.0, to_seconds(now - start_ + earlier));
  reading.rate = static_cast<double>(reading.latency.count()) / seconds;
  reading.failure_rate = static_cast<double>(current_.failures + previous_.failures) / seconds;
  return reading;
}

void Meter::turn(Instant now) {
  if (now - start_ < kMeterWindow && current_.latency.count() + previous_.latency.count() > 0) {
    return;
  }
  const bool adjacent = now - start_ < 2 * kMeterWindow && current_.latency.count() > 0;
  previous_ = adjacent ? current_ : Window();
  current_ = {};
  start_ = adjacent ? start_ + kMeterWindow : now;
}

}  // namespace jobmill::engine
