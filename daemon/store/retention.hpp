// Removes finished jobs by age and by size, a bounded step at a time. It never touches an
// unfinished job, or a finished one whose outcome an unfinished job still needs.
#pragma once

#include "engine/record.hpp"
#include "store/name_index.hpp"

namespace jobmill::store {

struct RetentionLimits {
  Duration succeeded = kLongestDuration;
  Duration failed = kLongestDuration;  // also for cancelled jobs
  std::size_t max_bytes = SIZE_MAX;
  std::size_t max_output = SIZE_MAX;  // for each job
};

class Retention {
 public:
  explicit Retention(Connection& database) : database_(database) {}

  void set_limits(const RetentionLimits& limits);
  void jobs_finished(WallTime now);

  // When step() is next needed: at once in the middle of a sweep, and never with nothing stored.
  WallTime due() const { return due_; }

  // Throws SqlError, and is then due again a little later.
  void step(WallTime now);

 private:
  enum class Pass { kByAge, kSuccessesBySize, kOthersBySize };

  bool sweep_some(WallTime now);
  bool is_needed(engine::Serial serial, bool also_for_retries);
  void remove(engine::Serial serial);
  std::int64_t excess_bytes();

  Connection& database_;
  NameIndex names_{database_};
  RetentionLimits limits_;
  WallTime due_;
  WallTime rest_until_;

  // Of the sweep in progress.
  Pass pass_ = Pass::kByAge;
  engine::Serial cursor_ = 0;
  WallTime next_expiry_ = WallTime::max();
  Duration wasted_{};
};

}  // namespace jobmill::store
