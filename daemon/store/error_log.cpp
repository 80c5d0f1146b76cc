#include "store/error_log.hpp"

namespace jobmill::store {

void ErrorLog::add(engine::UserId user, engine::Serial job,
                   const std::vector<engine::FailedAttempt>& errors) {
  for (const engine::FailedAttempt& error : errors) {
    database_.run("INSERT OR IGNORE INTO errors VALUES (?, ?, ?, ?, ?, ?)", job, error.attempt,
                  error.kind, error.started, error.finished, error.message);
    if (database_.changes() > 0) usage_.count_trace(user, error.message.size(), +1);
  }
  if (!errors.empty() && errors.back().attempt > engine::kErrorsKept) {
    erase(user, job, errors.back().attempt - engine::kErrorsKept);
  }
}

std::size_t ErrorLog::erase(engine::UserId user, engine::Serial job, std::uint32_t up_to) {
  std::size_t total = 0;
  for (Query rows = database_.query(
           "SELECT length(CAST(message AS BLOB)) FROM errors WHERE job = ? AND attempt <= ?", job,
           up_to);
       rows.step();) {
    const std::size_t bytes = rows.integer(0);
    usage_.count_trace(user, bytes, -1);
    total += database_.pages().row_bytes(bytes);
  }
  if (total > 0) database_.run("DELETE FROM errors WHERE job = ? AND attempt <= ?", job, up_to);
  return total;
}

}  // namespace jobmill::store
