// How much of the store each user's history takes: the finished jobs, and the traces of all jobs,
// which are their output and their attempts' errors. It is kept in the database, and in memory.
#pragma once

#include <map>
#include <set>

#include "engine/record.hpp"
#include "store/sqlite.hpp"

namespace jobmill::store {

struct Use {
  std::int64_t successes = 0;  // bytes, like the next two
  std::int64_t failures = 0;   // with the cancelled jobs
  std::int64_t traces = 0;
  std::int64_t failed_jobs = 0;

  std::int64_t bytes() const { return successes + failures + traces; }
  Use& operator+=(const Use& other);
};

// By user and task. Traces count under no task.
using Uses = std::map<std::pair<engine::UserId, std::string>, Use>;

class Usage {
 public:
  explicit Usage(Connection& database) : database_(database) { reload(); }

  // `sign` is 1 for what comes, and -1 for what goes.
  void count_job(const engine::Filter::Facts& job, std::size_t bytes_on_disk, int sign);
  void count_trace(engine::UserId user, std::size_t length, int sign);

  // At the end of the caller's transaction, and after one that failed.
  void write();
  void reload();

  std::int64_t bytes() const { return bytes_; }
  std::vector<std::pair<engine::UserId, Use>> largest_first() const;
  // The entries that have changed since the last call.
  Uses take_news();

 private:
  Use& changing(engine::UserId user, std::string_view task);

  Connection& database_;
  Uses uses_;
  std::int64_t bytes_ = 0;
  std::set<const Uses::value_type*> unwritten_;
  std::set<const Uses::value_type*> news_;
  Uses::value_type* last_ = nullptr;  // among the unwritten
};

}  // namespace jobmill::store
