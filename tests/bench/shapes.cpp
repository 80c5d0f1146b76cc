// The tasks of the suite `shapes`. None tells the pool how it behaves.
#include <sqlite3.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <jobmill/task.hpp>
#include <list>

#include "phases.hpp"

namespace {

// Each name starts with BENCH_PLUGIN, so that copies of this file can serve side by side.
const char* named(const char* task) {
  static std::list<std::string> names;
  const char* plugin = std::getenv("BENCH_PLUGIN");
  return names.emplace_back(std::string(plugin != nullptr ? plugin : "shapes") + "_" + task)
      .c_str();
}

class Phases : public jobmill::Task {
 public:
  explicit Phases(const nlohmann::json& args) : phases_(args.get<std::vector<bench::Phase>>()) {}

  bool run() override {
    bench::go_through(phases_, [this] { return cancelled(); });
    return true;
  }

 private:
  std::vector<bench::Phase> phases_;
};

using Database = std::unique_ptr<sqlite3, int (*)(sqlite3*)>;

Database open_database(const std::string& path) {
  constexpr int kBusyTimeoutMs = 5000;
  sqlite3* handle = nullptr;
  const int status = sqlite3_open(path.c_str(), &handle);
  Database database(handle, sqlite3_close);
  if (status != SQLITE_OK) throw std::runtime_error(sqlite3_errstr(status));
  sqlite3_busy_timeout(handle, kBusyTimeoutMs);
  return database;
}

void insert(const std::string& path) {
  const bench::Running running;
  thread_local const Database database = open_database(path);
  const int status = sqlite3_exec(database.get(), "INSERT INTO entries VALUES (randomblob(100))",
                                  nullptr, nullptr, nullptr);
  if (status != SQLITE_OK) throw std::runtime_error(sqlite3_errstr(status));
}

// Waits for one byte from the server at this Unix socket.
void ask(const std::string& path) {
  const bench::Running running;
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  const jobmill::Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const auto* general = reinterpret_cast<const sockaddr*>(&address);
  if (::connect(socket.get(), general, sizeof address) != 0) jobmill::throw_errno("connect");
  char answer = 0;
  if (::read(socket.get(), &answer, 1) != 1) throw std::runtime_error("the server did not answer");
}

// Gives the time at which it started, on the machine's steady clock.
double started() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace

// The pool learns by task, so a mix needs several.
JOBMILL_TASK(Phases, named("first"), "Goes through a list of phases");
JOBMILL_TASK(Phases, named("second"), "Goes through a list of phases");
JOBMILL_TASK(Phases, named("third"), "Goes through a list of phases");
JOBMILL_FUNCTION(insert, named("insert"), "path");
JOBMILL_FUNCTION(ask, named("ask"), "path");
JOBMILL_FUNCTION(started, named("started"));
