// Finds finished jobs by the request_ids that callers chose. Such ids are often random, and a plain
// index would then have a page written for each job. So changes gather in a small table, and move
// to the large one a range of names at a time. All of it happens in the caller's transaction.
#pragma once

#include "engine/record.hpp"
#include "store/sqlite.hpp"

namespace jobmill::store {

// The index as (name, user, serial). It may still have a job that is gone, and may have one twice.
inline constexpr std::string_view kIndexedNames =
    "(SELECT name, user, serial FROM names UNION ALL "
    "SELECT name, user, serial FROM name_changes WHERE present)";

class NameIndex {
 public:
  explicit NameIndex(Connection& database, std::int64_t most_changes = 24'000)
      : database_(database), most_changes_(most_changes) {}

  void add(const engine::Record& record);
  void remove(engine::Serial serial);  // while the job is still there

  // For a job that comes back, since it may have been removed while it was being read.
  void restore(const engine::Record& record);

  // After a round of the above.
  void settle();

 private:
  void move_next(std::int64_t count);

  Connection& database_;
  const std::int64_t most_changes_;
  bool has_changed_ = false;
  std::string last_stem_;
  std::string moved_until_;
};

}  // namespace jobmill::store
