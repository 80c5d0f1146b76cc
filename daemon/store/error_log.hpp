// The errors of a job's earlier attempts, a row each, so that a waiting job holds none in memory
// and a new one rewrites none. All of it happens in the caller's transaction.
#pragma once

#include "store/usage.hpp"

namespace jobmill::store {

class ErrorLog {
 public:
  ErrorLog(Connection& database, Usage& usage) : database_(database), usage_(usage) {}

  // It passes over those that are there, and keeps the last engine::kErrorsKept.
  void add(engine::UserId user, engine::Serial job,
           const std::vector<engine::FailedAttempt>& errors);
  // Gives about how many bytes went.
  std::size_t erase(engine::UserId user, engine::Serial job, std::uint32_t up_to = UINT32_MAX);

 private:
  Connection& database_;
  Usage& usage_;
};

}  // namespace jobmill::store
