// A callback that marks each job's outcome in an SQL table. Set plugins.ledger.settings.database,
// then submit jobs with "on_finish": {"task": "ledger"}.
#include <sqlite3.h>

#include <jobmill/task.hpp>
#include <mutex>

namespace {

class Ledger {
 public:
  explicit Ledger(const nlohmann::json& settings) {
    const auto file = jobmill::checked<std::string>(settings, "database");
    sqlite3* opened = nullptr;
    const int status = sqlite3_open(file.c_str(), &opened);
    database_.reset(opened);
    check(status == SQLITE_OK);
    sqlite3_busy_timeout(opened, kBusyMilliseconds);
    execute("CREATE TABLE IF NOT EXISTS ledger (request_id TEXT PRIMARY KEY, state, error)", {});
  }

  // A callback may run more than once, so marking a job twice must do no harm.
  void mark(const std::string& request_id, const std::string& state, const std::string& error) {
    execute("INSERT OR REPLACE INTO ledger VALUES (?, ?, nullif(?, ''))",
            {request_id, state, error});
  }

 private:
  static constexpr int kBusyMilliseconds = 10'000;

  void execute(const char* sql, std::initializer_list<std::string_view> values) {
    const std::scoped_lock lock(mutex_);
    sqlite3_stmt* prepared = nullptr;
    check(sqlite3_prepare_v2(database_.get(), sql, -1, &prepared, nullptr) == SQLITE_OK);
    const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(prepared, sqlite3_finalize);
    int position = 0;
    for (const std::string_view value : values) {
      sqlite3_bind_text64(prepared, ++position, value.data(), value.size(), nullptr, SQLITE_UTF8);
    }
    check(sqlite3_step(prepared) == SQLITE_DONE);
  }

  void check(bool succeeded) const {
    if (!succeeded) throw std::runtime_error(sqlite3_errmsg(database_.get()));
  }

  std::mutex mutex_;  // guards database_
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_{nullptr, sqlite3_close};
};

void mark(const nlohmann::json& job) {
  const std::string error = job.contains("error") ? job["error"].value("message", "") : "";
  jobmill::plugin_state<Ledger>().mark(job.at("request_id"), job.at("state"), error);
}

}  // namespace

JOBMILL_PLUGIN(Ledger);
JOBMILL_FUNCTION(mark, "ledger", "job");
JOBMILL_DESCRIBE("ledger", "Marks a finished job in an SQL table");
