#include "store/migration.hpp"

#include <fmt/core.h>

#include "protocol/records.hpp"
#include "store/books.hpp"
#include "store/codec.hpp"
#include "store/finished_rows.hpp"
#include "store/space.hpp"

namespace jobmill::store {
namespace {

constexpr Duration kStepLength = std::chrono::milliseconds(250);
constexpr Duration kBetweenNotices = std::chrono::seconds(1);

class Migration {
 public:
  explicit Migration(Connection& database) : database_(database), books_(database) {}

  // One transaction. Gives how many jobs it has seen to, or nothing at the end.
  std::optional<std::size_t> step(Slice slice) {
    std::size_t jobs = 0;
    bool is_over = false;
    books_.transaction([&] {
      jobs = move_unfinished(slice);
      if (jobs > 0 || count_finished(slice, jobs)) return;
      database_.execute("DROP TABLE old_unfinished; DROP TABLE migration");
      is_over = true;
    });
    return is_over ? std::nullopt : std::optional(jobs);
  }

  std::size_t jobs_left() {
    return database_.number("SELECT count(*) FROM old_unfinished") +
           database_.number(
               "SELECT count(*) FROM finished WHERE serial > (SELECT counted_until FROM "
               "migration)");
  }

 private:
  std::size_t move_unfinished(Slice& slice) {
    std::size_t jobs = 0;
    engine::Serial last = 0;
    for (Query rows = database_.query("SELECT serial, user, history, args FROM old_unfinished");
         !slice.is_over() && rows.step(); ++jobs) {
      last = rows.integer(0);
      move_one(last, rows.integer(1), rows.text(2), rows.text(3));
      slice.count(2 * (rows.text(2).size() + rows.text(3).size()) + kBytesForRow);
    }
    database_.run("DELETE FROM old_unfinished WHERE serial <= ?", last);
    return jobs;
  }

  void move_one(engine::Serial job, engine::UserId user, std::string_view history_text,
                std::string_view args) {
    std::string history_json;
    if (!history_text.empty()) {
      const engine::History history = decode_history(json_.read(history_text));
      books_.errors.add(user, job, history.errors);
      history_json = protocol::history_json(history, protocol::Errors::kWithout);
    }
    count_output(user, job);
    const bool moves_args = args.size() > engine::kLongestArgsInJob;
    if (moves_args) database_.run("INSERT INTO arguments VALUES (?, ?)", job, args);
    database_.run(
        "INSERT INTO unfinished SELECT serial, user, task, name, state, attempts, created, "
        "started, "
        "options, ?, ?, ? FROM old_unfinished WHERE serial = ?",
        TextOrNull{history_json}, TextOrNull{moves_args ? "" : args}, moves_args ? args.size() : 0,
        job);
  }

  // They stay as they are, but that their `bytes` no longer has their output. False at the end.
  bool count_finished(Slice& slice, std::size_t& jobs) {
    std::vector<std::pair<engine::Serial, std::size_t>> resized;
    const auto visit = [&](const FinishedRow& job) {
      ++jobs;
      if (job.has_name) {
        database_.run("INSERT INTO named SELECT serial, user, name FROM finished WHERE serial = ?",
                      job.serial);
        slice.count(kBytesForRow);
      }
      const std::size_t output = job.has_history ? count_output(job.facts.user, job.serial) : 0;
      if (output == 0) {
        books_.usage.count_job(job.facts, job.bytes, +1);
        return Next::kGoOn;
      }
      const std::size_t with_output =
          database_.number("SELECT bytes FROM finished WHERE serial = ?", job.serial);
      const std::size_t bytes = with_output - std::min(with_output, output);
      books_.usage.count_job(job.facts, bytes_on_disk(bytes, false, database_.pages()), +1);
      resized.emplace_back(job.serial, bytes);
      slice.count(with_output + kBytesForRow);
      return Next::kGoOn;
    };
    const engine::Serial from = database_.number("SELECT counted_until FROM migration");
    const auto resume_at =
        walk_finished(database_, {}, Direction::kOldestFirst, from, slice, visit);
    for (const auto& [job, bytes] : resized) {
      database_.run("UPDATE finished SET bytes = ? WHERE serial = ?", bytes, job);
    }
    if (resume_at) database_.run("UPDATE migration SET counted_until = ?", *resume_at);
    return resume_at.has_value();
  }

  // Gives what format 1 counted for it.
  std::size_t count_output(engine::UserId user, engine::Serial job) {
    std::size_t total = 0;
    for (Query rows = database_.query(
             "SELECT length(CAST(data AS BLOB)) FROM output WHERE job = ? AND data IS NOT NULL",
             job);
         rows.step();) {
      books_.usage.count_trace(user, rows.integer(0), +1);
      total += rows.integer(0) + engine::kBytesPerOutput;
    }
    return total;
  }

  static constexpr std::size_t kBytesForRow = 512;

  Connection& database_;
  Books books_;
  protocol::JsonReader json_;
};

}  // namespace

void begin_migration(Connection& database, const char* new_tables) {
  database.transaction([&] {
    database.execute(
        "ALTER TABLE unfinished RENAME TO old_unfinished; ALTER TABLE daemon RENAME TO old_daemon");
    database.execute(new_tables);
    database.execute(
        "INSERT INTO daemon SELECT identity, running, 0 FROM old_daemon; DROP TABLE old_daemon;"
        "DROP TABLE names; DROP TABLE name_changes;"
        "CREATE TABLE migration (counted_until INTEGER); INSERT INTO migration VALUES (0);"
        "PRAGMA user_version = 2");
  });
}

void finish_migration(Connection& database, const std::string& file,
                      const OnProgress& on_progress) {
  if (database.number("SELECT 1 FROM sqlite_schema WHERE name = 'migration'") == 0) return;
  const auto say = [&](const std::string& progress) {
    if (on_progress) on_progress("upgrading the store to format 2: " + progress);
  };
  say("starting");
  const Space space(database, file);
  Migration migration(database);
  const std::size_t total = migration.jobs_left();
  std::size_t done = 0;
  Instant last_notice;
  while (const auto jobs = migration.step(Slice(kStepLength, space.volume().reserve()))) {
    done += *jobs;
    if (Clock::now() - last_notice < kBetweenNotices) continue;
    last_notice = Clock::now();
    say(fmt::format("{} of {} jobs", done, total));
  }
  database.execute("PRAGMA wal_checkpoint");
  say("done");
}

}  // namespace jobmill::store
