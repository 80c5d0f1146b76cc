#include "pool/lengths.hpp"

#include <algorithm>
#include <span>

namespace jobmill::pool {

void Lengths::begin_burst() {
  early_starts_ = 0;
  early_.clear();
  early_job_failed_ = false;
}

bool Lengths::note_start() {
  if (early_starts_ == kEarlyJobs) return false;
  ++early_starts_;
  return true;
}

void Lengths::note_end(Duration length, bool has_failed, bool was_early) {
  latest_[ended_++ % latest_.size()] = length;
  if (!was_early || early_.size() == kEarlyJobs) return;
  early_.insert(std::ranges::upper_bound(early_, length), length);
  early_job_failed_ |= has_failed;
}

Duration Lengths::usual() const {
  auto copy = latest_;
  const auto lengths = std::span(copy).first(std::min<std::size_t>(ended_, copy.size()));
  const auto middle = lengths.begin() + std::ssize(lengths) / 2;
  std::ranges::nth_element(lengths, middle);
  return *middle;
}

// In a fair queue the first jobs show it. Where the last winner tends to win again, as with a lock
// that others poll for, most of the latest do.
std::optional<Duration> Lengths::unhindered(Duration watched) const {
  std::optional<Duration> least;
  const auto consider = [&](Duration median, int times) {
    if (watched >= times * median) least = std::min(least.value_or(median), median);
  };
  if (early_.size() >= kEarlyJobs / 2) consider(early_[kEarlyJobs / 2 - 1], 4);
  if (ended_ >= latest_.size()) consider(usual(), 16);
  return least;
}

}  // namespace jobmill::pool
