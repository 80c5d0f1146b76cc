// Removes finished jobs with all that belongs to them. It lasts for one transaction of the
// caller's, and never touches an unfinished job, or a finished one that such a job still needs.
#pragma once

#include "store/books.hpp"
#include "store/finished_rows.hpp"

namespace jobmill::store {

// One step of a `delete`.
struct Deletion {
  std::size_t count = 0;
  std::size_t needed = 0;                   // and so left where they are
  std::optional<engine::Serial> resume_at;  // nothing once it is over
};

class Eraser {
 public:
  Eraser(Books& books, Slice slice) : books_(books), slice_(slice) {}

  Slice& slice() { return slice_; }

  bool is_needed(engine::Serial job);
  // By a failed or cancelled job, should that be retried.
  bool is_needed_for_retry(engine::Serial job);

  // False if the slice ended within its output. The job is then still there.
  bool erase(const FinishedRow& job);

  // The jobs that match, newest first, with serials below `before` and from `least` up.
  Deletion erase_matching(const engine::Filter& filter, engine::Serial before, engine::Serial least,
                          bool is_dry_run);

 private:
  // Most jobs are in neither table, so one look serves for a whole stretch of them.
  struct Stretch {
    engine::Serial below = 0;
    engine::Serial above = 0;
  };

  bool is_in(Stretch& without, const char* table, const char* column, engine::Serial job);
  bool has_dependents(engine::Serial job);
  bool is_child(engine::Serial job);

  Books& books_;
  Slice slice_;
  Stretch without_dependents_;
  Stretch without_parents_;
};

}  // namespace jobmill::store
