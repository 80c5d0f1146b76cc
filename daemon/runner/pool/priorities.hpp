// The priorities of some running jobs. Few differ, so it is a short list.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace jobmill::pool {

class Priorities {
 public:
  // `change` is 1 or -1.
  void count(std::int32_t priority, int change) {
    auto tally = std::ranges::lower_bound(tallies_, priority, {}, &Tally::priority);
    if (tally == tallies_.end() || tally->priority != priority) {
      tally = tallies_.insert(tally, {priority, 0});
    }
    tally->jobs += change;
    size_ += change;
    if (tally->jobs == 0) tallies_.erase(tally);
  }

  std::uint32_t size() const { return size_; }
  std::int32_t top() const { return tallies_.empty() ? 0 : tallies_.back().priority; }
  bool are_all_below(std::int32_t priority) const { return size_ == 0 || top() < priority; }

 private:
  struct Tally {
    std::int32_t priority;
    std::uint32_t jobs;
  };

  std::vector<Tally> tallies_;  // the lowest first
  std::uint32_t size_ = 0;
};

}  // namespace jobmill::pool
