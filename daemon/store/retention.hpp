// Keeps the store within its limits, a short step at a time: by age, by size, and within its cap on
// the volume. What others take of the volume makes it erase nothing.
#pragma once

#include "store/expiry.hpp"
#include "store/space.hpp"
#include "store/trimmer.hpp"

namespace jobmill::store {

struct RetentionLimits {
  Duration succeeded = kLongestDuration;
  Duration failed = kLongestDuration;  // also for cancelled jobs
  std::size_t max_bytes = SIZE_MAX;
  std::size_t max_output = SIZE_MAX;  // for each job
};

class Retention {
 public:
  Retention(Books& books, const std::string& file) : books_(books), space_(books.database, file) {}

  void set_limits(const RetentionLimits& limits);
  void jobs_finished(WallTime now) { expiry_.jobs_finished(now); }
  void store_changed() { may_have_work_ = true; }

  // Before a commit. Throws NoRoom, or SqlError.
  void make_room_for(const engine::Batch& batch);

  // When step() is next needed. A step that fails is tried again a little later.
  WallTime due() const;
  void step(WallTime now);

  Slice slice_for_erasing(int times_usual = 1) const;
  bool has_trimmed() const { return trimmer_.has_report(); }
  std::map<engine::UserId, Trimmed> take_trimmed() { return trimmer_.take_report(); }
  // The one that history was last trimmed for, in words.
  std::string limit_in_force() const;

 private:
  bool trim_or_shrink(WallTime now);

  Books& books_;
  Space space_;
  Expiry expiry_{books_};
  Trimmer trimmer_{books_};
  std::int64_t max_bytes_ = INT64_MAX;

  bool may_have_work_ = true;  // other than by age
  bool is_expirys_turn_ = true;
  bool trims_for_volume_ = false;
  WallTime no_trim_before_;
  WallTime no_step_before_;
};

}  // namespace jobmill::store
