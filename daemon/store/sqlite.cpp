#include "store/sqlite.hpp"

#include <filesystem>
#include <system_error>

#include "base/text.hpp"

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

// SQLite takes such a file as it is, with no lock and no log.
std::string immutable_uri(const std::string& file) {
  std::string path = replaced(std::filesystem::absolute(file).string(), "%", "%25");
  path = replaced(replaced(path, "?", "%3f"), "#", "%23");
  return "file://" + path + "?mode=ro&immutable=1";
}

}  // namespace

void configure_sqlite() {
  // Without this, each allocation takes a lock. It has effect only before SQLite's first use.
  [[maybe_unused]] static const int once = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
}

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

Connection::Connection(const std::string& file, const char* vfs, Access access) {
  configure_sqlite();
  int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
  if (access == Access::kUse) flags |= SQLITE_OPEN_CREATE;
  if (access == Access::kWithoutLog) flags |= SQLITE_OPEN_URI;
  const std::string name = access == Access::kWithoutLog ? immutable_uri(file) : file;
  sqlite3* opened = nullptr;
  const int status = sqlite3_open_v2(name.c_str(), &opened, flags, vfs);
  handle_.reset(opened);
  if (status != SQLITE_OK) throw_last_error(opened);
  if (access == Access::kInspect) {
    sqlite3_db_config(opened, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
    execute("PRAGMA locking_mode = EXCLUSIVE");  // or it would make a file for shared memory
  }
}

void Connection::checkpoint() {
  if (sqlite3_wal_checkpoint_v2(handle(), "main", SQLITE_CHECKPOINT_FULL, nullptr, nullptr) !=
      SQLITE_OK) {
    throw_last_error(handle());
  }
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
