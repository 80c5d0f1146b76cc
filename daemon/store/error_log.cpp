#include "store/error_log.hpp"

#include "engine/sizes.hpp"

namespace jobmill::store {
namespace {

// A table without rowids gives the rest of a long row a page of its own.
std::size_t error_bytes(std::size_t message, engine::Pages pages) {
  const std::size_t longest_on_page = pages.size / 4 - 64;
  return message <= longest_on_page ? message : std::max(message, pages.size);
}

}  // namespace

void ErrorLog::add(engine::UserId user, engine::Serial job,
                   const std::vector<engine::FailedAttempt>& errors) {
  for (const engine::FailedAttempt& error : errors) {
    database_.run("INSERT OR IGNORE INTO errors VALUES (?, ?, ?, ?, ?, ?)", job, error.attempt,
                  error.kind, error.started, error.finished, error.message);
    if (database_.changes() == 0) continue;
    usage_.count_trace(user, error_bytes(error.message.size(), database_.pages()), +1);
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
    const std::size_t bytes = error_bytes(rows.integer(0), database_.pages());
    usage_.count_trace(user, bytes, -1);
    total += database_.pages().row_bytes(bytes);
  }
  if (total > 0) database_.run("DELETE FROM errors WHERE job = ? AND attempt <= ?", job, up_to);
  return total;
}

}  // namespace jobmill::store
