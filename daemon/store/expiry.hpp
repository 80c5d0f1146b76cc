// Removes finished jobs by age, in sweeps from the oldest.
#pragma once

#include "store/eraser.hpp"

namespace jobmill::store {

class Expiry {
 public:
  explicit Expiry(Books& books) : books_(books) {}

  // The second is also for cancelled jobs.
  void set_ages(Duration succeeded, Duration failed);
  void jobs_finished(WallTime now);

  // When step() is next needed: at once in the middle of a sweep, and never with nothing stored.
  WallTime due() const { return due_; }
  // One transaction. Throws SqlError.
  void step(WallTime now, Slice slice);

 private:
  Next visit(const FinishedRow& job, WallTime now, Eraser& eraser);

  Books& books_;
  Duration succeeded_ = kLongestDuration;
  Duration failed_ = kLongestDuration;
  WallTime due_;
  WallTime rest_until_;

  // Of the sweep in progress.
  engine::Serial cursor_ = 0;
  bool has_reached_young_ = false;
  WallTime next_expiry_ = WallTime::max();
  Duration wasted_{};
};

}  // namespace jobmill::store
