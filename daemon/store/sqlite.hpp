// RAII over SQLite's C interface. A connection belongs to one thread at a time.
#pragma once

#include <sqlite3.h>

#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <utility>

#include "base/clock.hpp"
#include "engine/sizes.hpp"

namespace jobmill::store {

class SqlError : public std::runtime_error {
 public:
  SqlError(int extended_code, const std::string& message)
      : std::runtime_error(message), code(extended_code & 0xff) {}

  bool is_damage() const { return code == SQLITE_CORRUPT || code == SQLITE_NOTADB; }

  int code;
};

// Comes before any other use of SQLite. A Connection does it by itself.
void configure_sqlite();

// Empty text as NULL.
struct TextOrNull {
  std::string_view text;
};

// One use of a prepared statement. Bound text is not copied, and must outlive it.
class Query {
 public:
  explicit Query(sqlite3_stmt* statement) : statement_(statement) {}
  Query(Query&& other) noexcept
      : statement_(std::exchange(other.statement_, nullptr)), bound_(other.bound_) {}
  ~Query() { sqlite3_reset(statement_); }

  template <typename... Values>
  Query& bind(const Values&... values) {
    (bind_one(values), ...);
    return *this;
  }

  // True if there is another row.
  bool step();

  bool is_null(int column) const { return sqlite3_column_type(statement_, column) == SQLITE_NULL; }
  std::int64_t integer(int column) const { return sqlite3_column_int64(statement_, column); }
  WallTime time(int column) const { return WallTime(WallTime::duration(integer(column))); }
  std::string_view text(int column) const;

 private:
  template <typename Number>
    requires std::is_integral_v<Number> || std::is_enum_v<Number>
  void bind_one(Number value) {
    sqlite3_bind_int64(statement_, ++bound_, static_cast<std::int64_t>(value));
  }
  template <typename Value>
  void bind_one(const std::optional<Value>& value) {
    value ? bind_one(*value) : bind_one(TextOrNull());
  }
  void bind_one(WallTime time) { bind_one(time.time_since_epoch().count()); }
  void bind_one(std::string_view text);
  void bind_one(TextOrNull value);

  sqlite3_stmt* statement_;
  int bound_ = 0;
};

class Connection {
 public:
  enum class Access {
    kUse,
    kInspect,     // to read a database and its log, which must both exist, and change neither
    kWithoutLog,  // to read the main file alone
  };

  // Sees each transaction() that changes a row. Only the first method may throw.
  class Observer {
   public:
    virtual void before_commit() = 0;
    virtual void after_commit() = 0;

   protected:
    ~Observer() = default;
  };

  // A null `vfs` is the system's.
  Connection(const std::string& file, const char* vfs, Access access = Access::kUse);

  void execute(const char* script);

  // The length of a text that is there and is not NULL. SQL's length() would read all of it.
  std::size_t size_of(const char* table, const char* column, std::uint64_t row);
  // The database must have been made.
  engine::Pages pages() {
    if (!pages_) pages_ = {static_cast<std::size_t>(number("PRAGMA page_size"))};
    return *pages_;
  }

  // How many rows the last statement changed.
  int changes() const { return sqlite3_changes(handle()); }
  // The same for all statements so far. A rollback does not lower it.
  std::int64_t total_changes() const { return sqlite3_total_changes64(handle()); }

  // Statements are prepared once and kept.
  template <typename... Values>
  Query query(std::string_view sql, const Values&... values) {
    Query use(prepare(sql));
    use.bind(values...);
    return use;
  }

  template <typename... Values>
  void run(std::string_view sql, const Values&... values) {
    query(sql, values...).step();
  }

  // The first column of the first row, or 0.
  template <typename... Values>
  std::int64_t number(std::string_view sql, const Values&... values) {
    Query use = query(sql, values...);
    return use.step() ? use.integer(0) : 0;
  }

  // Commits what `work` does, or rolls it back and throws.
  template <typename Work>
  void transaction(Work work) {
    const auto changes_before = total_changes();
    Observer* observer = nullptr;
    try {
      run("BEGIN IMMEDIATE");
      work();
      if (total_changes() != changes_before) observer = observer_;
      if (observer != nullptr) observer->before_commit();
      run("COMMIT");
    } catch (...) {
      sqlite3_exec(handle(), "ROLLBACK", nullptr, nullptr, nullptr);
      throw;
    }
    if (observer != nullptr) observer->after_commit();
  }

  void observe(Observer* observer) { observer_ = observer; }

  // Moves all of the log into the main file and syncs that, or throws.
  void checkpoint();

  // Whether the file is no longer under its name.
  bool has_moved() const;

  sqlite3_stmt* prepare(std::string_view sql);
  sqlite3* handle() const { return handle_.get(); }

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  Observer* observer_ = nullptr;
  std::optional<engine::Pages> pages_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_{nullptr, sqlite3_close};
  std::unordered_map<std::string, Statement, Hash, std::equal_to<>> statements_;
};

}  // namespace jobmill::store
