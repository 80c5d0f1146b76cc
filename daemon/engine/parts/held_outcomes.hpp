// Outcomes that nobody waits for. They gather for a moment before they go to the store, so that the
// commits which callers do wait for stay small, and find the disk free.
#pragma once

#include <vector>

#include "engine/record.hpp"

namespace jobmill::engine {

class HeldOutcomes {
 public:
  // The memory of these is not counted against anyone, so they must be few and small.
  static bool can_hold(const Record& record) {
    return record.args.size() + record.value.size() <= kLargest && !record.history;
  }

  void add(Record record, Instant latest) {
    records_.push_back(std::move(record));
    due_ = records_.size() < kMost ? std::min(due_, latest) : Instant();
  }

  // Somebody has begun to wait.
  void hurry() {
    if (!records_.empty()) due_ = Instant();
  }

  Instant due() const { return due_; }

  std::vector<Record> take() {
    due_ = Instant::max();
    return std::exchange(records_, {});
  }

 private:
  static constexpr std::size_t kLargest = kKiB;
  static constexpr std::size_t kMost = 512;

  std::vector<Record> records_;
  Instant due_ = Instant::max();
};

}  // namespace jobmill::engine
