// Hands out numbered jobs until a count or a time is reached, and checks that each comes back
// once and unchanged.
#pragma once

#include <algorithm>
#include <charconv>
#include <string>
#include <vector>

#include "driver.hpp"

namespace bench {

inline std::size_t to_number(std::string_view digits) {
  std::size_t number = 0;
  std::from_chars(digits.begin(), digits.end(), number);
  return number;
}

class Ledger {
 public:
  explicit Ledger(const Options& options)
      : most_(options.count("jobs", 50'000'000)),
        length_(std::chrono::milliseconds(options.count("milliseconds", 60'000))),
        times_each_(options.count("in_flight") == 1),
        payload_(std::max(options.count("bytes", 32), kDigits), 'x'),
        finished_(most_) {}

  void begin() { start_ = Clock::now(); }

  // Zero once the run is over. It reads the clock, so ask once for many jobs.
  std::size_t left_to_start() {
    if (Clock::now() - start_ >= length_) most_ = started_;
    return most_ - started_;
  }
  bool is_settled() const { return done_ == most_; }

  std::size_t start() {
    if (times_each_) last_start_ = Clock::now();
    return started_++;
  }

  // The job's number and then filler. It lasts until the next call.
  std::string_view payload(std::size_t number) {
    std::to_chars(payload_.data(), payload_.data() + kDigits, kFirstLabel + number);
    return payload_;
  }
  std::size_t payload_size() const { return payload_.size(); }

  void finish(std::string_view payload) {
    const bool intact = payload.size() == payload_.size() &&
                        payload.substr(kDigits) == std::string_view(payload_).substr(kDigits);
    require(intact, "a result differs from its job:", payload);
    finish(to_number(payload.substr(0, kDigits)) - kFirstLabel);
  }

  void finish(std::size_t number) {
    require(number < started_ && !finished_[number], "a result came twice, or for no job");
    finished_[number] = true;
    ++done_;
    if (times_each_) round_trips_.push_back(seconds_since(last_start_));
  }

  void count_output() { ++outputs_; }

  Figures figures() {
    Figures figures{{"seconds", seconds_since(start_)}, {"jobs", done_}, {"outputs", outputs_}};
    if (!round_trips_.empty()) {
      std::ranges::sort(round_trips_);
      figures["p50"] = round_trips_[round_trips_.size() / 2];
      figures["p99"] = round_trips_[round_trips_.size() * 99 / 100];
    }
    return figures;
  }

 private:
  static constexpr std::size_t kDigits = 10;
  static constexpr std::size_t kFirstLabel = 1'000'000'000;  // so that all are of one length

  std::size_t most_;
  jobmill::Duration length_;
  bool times_each_;
  std::string payload_;
  std::vector<bool> finished_;
  std::size_t started_ = 0;
  std::size_t done_ = 0;
  std::size_t outputs_ = 0;
  Instant start_;
  Instant last_start_;
  std::vector<double> round_trips_;
};

}  // namespace bench
