#include "store/sqlite.hpp"

#include <system_error>

namespace jobmill::store {
namespace {

[[noreturn]] void throw_last_error(sqlite3* handle) {
  const int code = sqlite3_extended_errcode(handle);
  std::string message = sqlite3_errmsg(handle);
  const int cause = sqlite3_system_errno(handle);
  if (cause != 0 && ((code & 0xff) == SQLITE_IOERR || (code & 0xff) == SQLITE_CANTOPEN)) {
    message += " (" + std::generic_category().message(cause) + ")";
  }
  throw SqlError(code, message);
}

}  // namespace

bool Query::step() {
  const int status = sqlite3_step(statement_);
  if (status != SQLITE_ROW && status != SQLITE_DONE) {
    throw_last_error(sqlite3_db_handle(statement_));
  }
  return status == SQLITE_ROW;
}

std::string_view Query::text(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

void Query::bind_one(std::string_view text) {
  const char* bytes = text.empty() ? "" : text.begin();
  if (sqlite3_bind_text64(statement_, ++bound_, bytes, text.size(), SQLITE_STATIC, SQLITE_UTF8) !=
      0) {
    throw_last_error(sqlite3_db_handle(statement_));
  }
}

void Query::bind_one(TextOrNull value) {
  if (value.text.empty()) {
    sqlite3_bind_null(statement_, ++bound_);
  } else {
    bind_one(value.text);
  }
}

Connection::Connection(const std::string& file, const char* vfs) {
  // Without this, each allocation takes a lock. It has effect only before SQLite's first use.
  [[maybe_unused]] static const int once = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  sqlite3* opened = nullptr;
  const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
  const int status = sqlite3_open_v2(file.c_str(), &opened, flags, vfs);
  handle_.reset(opened);
  if (status != SQLITE_OK) throw_last_error(opened);
}

void Connection::execute(const char* script) {
  if (sqlite3_exec(handle(), script, nullptr, nullptr, nullptr) != SQLITE_OK) {
    throw_last_error(handle());
  }
}

std::size_t Connection::size_of(const char* table, const char* column, std::uint64_t row) {
  sqlite3_blob* blob = nullptr;
  const auto rowid = static_cast<sqlite3_int64>(row);
  if (sqlite3_blob_open(handle(), "main", table, column, rowid, 0, &blob) != SQLITE_OK) {
    throw_last_error(handle());
  }
  const int bytes = sqlite3_blob_bytes(blob);
  sqlite3_blob_close(blob);
  return bytes;
}

bool Connection::has_moved() const {
  int moved = 0;
  sqlite3_file_control(handle(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  return moved != 0;
}

sqlite3_stmt* Connection::prepare(std::string_view sql) {
  if (const auto found = statements_.find(sql); found != statements_.end()) {
    return found->second.get();
  }
  sqlite3_stmt* prepared = nullptr;
  if (sqlite3_prepare_v3(handle(), sql.begin(), static_cast<int>(sql.size()),
                         SQLITE_PREPARE_PERSISTENT, &prepared, nullptr) != SQLITE_OK) {
    throw_last_error(handle());
  }
  statements_.emplace(sql, Statement(prepared, sqlite3_finalize));
  return prepared;
}

}  // namespace jobmill::store
