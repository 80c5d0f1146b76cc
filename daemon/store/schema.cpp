#include "store/schema.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "base/units.hpp"
#include "engine/record.hpp"

namespace jobmill::store {
namespace {

constexpr int kSchemaVersion = 2;
constexpr int kApplicationId = 0x4a4d494c;  // JMIL

// A larger file would take too long to check at each start, so only what is read is checked.
constexpr std::int64_t kLargestChecked = 256 * kMiB;

static_assert(static_cast<int>(engine::State::kSucceeded) == 3, "SQL says state > 3 for the rest");

// A job moves from `unfinished` to `finished`. Both are appended to in nearly rising order, the
// first stays small, and a start reads only that. Common jobs touch no index. Times are
// microseconds since 1970; `state` and `error_kind` count along engine::State and engine::Kind;
// `options` and `history` are JSON. Long columns come last, so that a filter need not read them.
constexpr const char* kTables = R"(
CREATE TABLE finished (
  serial INTEGER PRIMARY KEY, user INTEGER, task TEXT, name TEXT, state INTEGER, attempts INTEGER,
  created INTEGER, started INTEGER, finished INTEGER, error_kind INTEGER, tag TEXT, bytes INTEGER,
  options TEXT, history TEXT, args TEXT, value TEXT);
CREATE INDEX finished_by_tag ON finished (tag) WHERE tag IS NOT NULL;
CREATE INDEX unsuccessful ON finished (serial) WHERE state > 3;
CREATE TABLE output (job INTEGER, seq INTEGER, attempt INTEGER, data TEXT);
CREATE UNIQUE INDEX output_by_job ON output (job, seq);
CREATE TABLE links (
  job INTEGER, place INTEGER, prerequisite INTEGER, PRIMARY KEY (job, place)) WITHOUT ROWID;
CREATE INDEX links_by_prerequisite ON links (prerequisite);
CREATE TABLE schedules (
  name TEXT PRIMARY KEY, handled_until INTEGER, last_run INTEGER, last_job INTEGER, rule TEXT);
)";

// Long arguments are in `arguments`, where they stay when the job finishes. The job's own `args` is
// then NULL. A job's errors are those in `errors` and, once it has finished, those in its history.
constexpr const char* kTablesSinceFormat2 = R"(
CREATE TABLE unfinished (
  serial INTEGER PRIMARY KEY, user INTEGER, task TEXT, name TEXT, state INTEGER, attempts INTEGER,
  created INTEGER, started INTEGER, options TEXT, history TEXT, args TEXT, args_size INTEGER);
CREATE TABLE named (serial INTEGER PRIMARY KEY, user INTEGER, name TEXT);
CREATE TABLE arguments (job INTEGER PRIMARY KEY, args TEXT);
CREATE TABLE errors (
  job INTEGER, attempt INTEGER, kind INTEGER, started INTEGER, finished INTEGER, message TEXT);
CREATE UNIQUE INDEX errors_by_job ON errors (job, attempt);
CREATE TABLE usage (
  user INTEGER, task TEXT, successes INTEGER, failures INTEGER, traces INTEGER, failed_jobs INTEGER,
  PRIMARY KEY (user, task)) WITHOUT ROWID;
CREATE TABLE tasks (name TEXT PRIMARY KEY, paused INTEGER, last_start INTEGER);
CREATE TABLE key_starts (
  next_start INTEGER, user INTEGER, task TEXT, key TEXT, last_start INTEGER,
  PRIMARY KEY (next_start, user, task, key)) WITHOUT ROWID;
CREATE TABLE children (job INTEGER PRIMARY KEY, parent INTEGER, fingerprint INTEGER);
CREATE INDEX children_by_parent ON children (parent);
CREATE TABLE families (
  job INTEGER PRIMARY KEY, outcome_bytes INTEGER,
  children INTEGER, children_succeeded INTEGER, children_failed INTEGER, children_cancelled INTEGER,
  tree INTEGER, tree_succeeded INTEGER, tree_failed INTEGER, tree_cancelled INTEGER);
CREATE TABLE checkpoints (job INTEGER PRIMARY KEY, last_child INTEGER, unmatched TEXT, data TEXT);
CREATE TABLE user_schedules (
  name TEXT, handled_until INTEGER, last_run INTEGER, last_job INTEGER, rule TEXT, user INTEGER,
  definition TEXT, token TEXT, PRIMARY KEY (user, name));
CREATE TABLE tokens (
  hash TEXT PRIMARY KEY, is_session INTEGER, name TEXT, role INTEGER, user INTEGER, tasks TEXT,
  created INTEGER, expires INTEGER);
CREATE TABLE token_users (name TEXT PRIMARY KEY, user INTEGER);
CREATE TABLE daemon (identity TEXT, running INTEGER, writes INTEGER);
)";

// `scope` is a table, or 1 for all.
void check_structure(Connection& database, std::string_view scope) {
  Query check = database.query(fmt::format("PRAGMA quick_check({})", scope));
  if (check.step() && check.text(0) != "ok") {
    throw SqlError(SQLITE_CORRUPT, std::string(check.text(0)));
  }
}

// Gives whether the database is still empty.
bool inspect(Connection& database, const std::string& file) {
  const auto version = database.number("PRAGMA user_version");
  if (version > kSchemaVersion) {
    throw Unusable(fmt::format(
        "{} is from a newer release (format {}, where this one knows {}); upgrade Jobmill", file,
        version, kSchemaVersion));
  }
  if (version == 0 && database.number("SELECT count(*) FROM sqlite_schema") == 0) return true;
  if (version < 1 || database.number("PRAGMA application_id") != kApplicationId) {
    throw Unusable(file + " is not a Jobmill database; choose another state_dir");
  }
  const auto bytes = database.number("PRAGMA page_count") * database.number("PRAGMA page_size");
  check_structure(database, bytes <= kLargestChecked ? "1" : "unfinished");
  return false;
}

std::unique_ptr<Connection> open_untouched(const std::string& file, const char* vfs) {
  auto database = std::make_unique<Connection>(file, vfs);
  sqlite3_db_config(database->handle(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  // Exclusive locking needs no shared-memory file, which a full disk could not give.
  database->execute("PRAGMA locking_mode = EXCLUSIVE");
  return database;
}

[[noreturn]] void refuse(const std::string& file, const SqlError& error) {
  if (error.is_damage()) throw Damaged(fmt::format("{} is damaged ({})", file, error.what()));
  throw Unusable(fmt::format("cannot open {}: {}", file, error.what()));
}

void create_tables(Connection& database, const std::string& identity) {
  database.transaction([&] {
    database.execute(kTablesSinceFormat2);
    database.execute(fmt::format("{} PRAGMA application_id = {}; PRAGMA user_version = {}", kTables,
                                 kApplicationId, kSchemaVersion)
                         .c_str());
    database.run("INSERT INTO daemon VALUES (?, 0, 0)", identity);
  });
  database.execute("PRAGMA wal_checkpoint");  // so that the file alone says what it is
}

void upgrade(Connection& database, const std::string& file, const OnProgress& on_progress) {
  try {
    if (database.number("PRAGMA user_version") == 1) {
      // Damage that came to light half way would leave a store that neither release can open.
      for (const char* table : {"finished", "output"}) {
        if (on_progress) on_progress(fmt::format("checking the store's table '{}'", table));
        check_structure(database, table);
      }
      begin_migration(database, kTablesSinceFormat2);
    }
    finish_migration(database, file, on_progress);
  } catch (const SqlError& error) {
    if (error.code == SQLITE_CORRUPT) throw;
    throw Unusable(fmt::format(
        "cannot upgrade {} to format {}: {}; nothing is lost, and the next start goes on with it. "
        "If the volume is full, free 64 MiB there, or move the whole state folder to a larger one",
        file, kSchemaVersion, error.what()));
  }
}

}  // namespace

std::unique_ptr<Connection> open_database(const std::string& file, const std::string& identity,
                                          const char* vfs, const OnProgress& on_progress) {
  bool is_new = false;
  try {
    auto database = open_untouched(file, vfs);
    is_new = inspect(*database, file);
    sqlite3_db_config(database->handle(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, nullptr);
    if (is_new) {
      database->execute(fmt::format("PRAGMA page_size = {}", engine::Pages().size).c_str());
      database->execute("PRAGMA auto_vacuum = INCREMENTAL");
    }
    database->execute(
        "PRAGMA synchronous = FULL; PRAGMA journal_mode = WAL; PRAGMA secure_delete = OFF;"
        "PRAGMA temp_store = MEMORY; PRAGMA cache_size = -6144;"
        "PRAGMA max_page_count = 4294967294");
    if (is_new) create_tables(*database, identity);
    upgrade(*database, file, on_progress);
    return database;
  } catch (const SqlError& error) {
    if (is_new && !error.is_damage()) throw CannotCreate(error.what());
    refuse(file, error);
  }
}

void inspect_database(const std::string& file) {
  try {
    inspect(*open_untouched(file, nullptr), file);
  } catch (const SqlError& error) {
    refuse(file, error);
  }
}

}  // namespace jobmill::store
