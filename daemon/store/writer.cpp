#include "store/writer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "protocol/records.hpp"

namespace jobmill::store {
namespace {

constexpr std::int64_t kBytesPerRow = 80;
constexpr std::size_t kRowsInStatement = 32;
constexpr std::size_t kUnfinishedColumns = 11;
constexpr std::size_t kFinishedColumns = 16;

}  // namespace

void Writer::commit(const engine::Batch& batch) {
  try {
    database_.transaction([&] { apply(batch); });
  } catch (const SqlError&) {
    forget_texts();
    output_.forget_all();
    // If only the sync failed, the transaction is whole in the log, and a restart would bring back
    // jobs that were refused. The next one is written over it, even if its own sync fails too.
    try {
      database_.run("UPDATE daemon SET writes = random()");
    } catch (const SqlError&) {  // NOLINT(bugprone-empty-catch)
    }
    throw;
  }
}

void Writer::set_running(bool running) {
  database_.run("UPDATE daemon SET running = ?, writes = random()", running);
}

void Writer::apply(const engine::Batch& batch) {
  using Type = engine::Change::Type;
  added_bytes_ = 0;
  output_.add(batch.output);
  // Within a batch, a job is never both accepted and changed.
  Records accepted;
  Records finished;
  for (const engine::Change& change : batch.changes) {
    const engine::Record& record = change.record;
    if (change.type == Type::kUpdate) {
      database_.run(
          "UPDATE unfinished SET state = ?, attempts = ?, started = ?, history = ? "
          "WHERE serial = ?",
          record.state, record.attempts, record.started, history_text(record), record.serial);
    } else if (change.type != Type::kFinish) {
      prepare_to_accept(change);
      accepted.push_back(&record);
    } else if (record.durable) {
      finished.push_back(&record);
      output_.forget(record.serial);
    }
  }
  std::ranges::sort(finished, {}, &engine::Record::serial);
  delete_unfinished(finished);
  insert("unfinished", kUnfinishedColumns, accepted, &Writer::bind_unfinished);
  insert("finished", kFinishedColumns, finished, &Writer::bind_finished);
  for (const engine::Record* record : finished) names_.add(*record);
  names_.settle();
  for (const engine::ScheduleMark& mark : batch.marks) {
    database_.run("INSERT OR REPLACE INTO schedules VALUES (?, ?, ?, ?, ?)", mark.name,
                  mark.handled_until, mark.last_run, mark.last_job, mark.rule);
  }
  if (added_bytes_ != 0) {
    database_.run("UPDATE daemon SET finished_bytes = finished_bytes + ?", added_bytes_);
  }
  forget_texts();
}

void Writer::prepare_to_accept(const engine::Change& change) {
  const engine::Serial serial = change.record.serial;
  if (change.type == engine::Change::Type::kReopen) {
    added_bytes_ -= database_.number("SELECT bytes FROM finished WHERE serial = ?", serial);
    database_.run("DELETE FROM finished WHERE serial = ?", serial);
    names_.restore(change.record);
  }
  for (std::size_t place = 0; place < change.prerequisites.size(); ++place) {
    database_.run("INSERT OR REPLACE INTO links VALUES (?, ?, ?)", serial, place,
                  change.prerequisites[place]);
  }
}

// Many rows to a statement, since most of a small row's cost is in starting one.
void Writer::insert(std::string_view table, std::size_t columns,
                    std::span<const engine::Record* const> records,
                    void (Writer::*bind_row)(Query&, const engine::Record&)) {
  for (const std::size_t rows : {kRowsInStatement, std::size_t{1}}) {
    if (records.size() < rows) continue;
    const std::string row = fmt::format("({})", fmt::join(std::vector(columns, '?'), ","));
    sqlite3_stmt* statement = database_.prepare(fmt::format(
        "INSERT OR FAIL INTO {} VALUES {}", table, fmt::join(std::vector(rows, row), ",")));
    for (; records.size() >= rows; records = records.subspan(rows)) {
      Query query(statement);
      for (const engine::Record* record : records.first(rows)) (this->*bind_row)(query, *record);
      query.step();
    }
  }
}

void Writer::bind_unfinished(Query& query, const engine::Record& record) {
  query.bind(record.serial, record.user, record.task, TextOrNull{record.name}, record.state,
             record.attempts, record.created, record.started, options_text(record.options),
             history_text(record), record.args);
}

void Writer::bind_finished(Query& query, const engine::Record& record) {
  const TextOrNull history = history_text(record);
  const TextOrNull options = options_text(record.options);
  auto bytes =
      static_cast<std::int64_t>(kBytesPerRow + 2 * record.name.size() + options.text.size() +
                                history.text.size() + record.args.size() + record.value.size());
  if (record.history) {  // a job with output has one
    bytes +=
        database_.number("SELECT total(length(CAST(data AS BLOB)) + ?) FROM output WHERE job = ?",
                         engine::kBytesPerOutput, record.serial);
  }
  added_bytes_ += bytes;
  const engine::Failure* failure = record.outcome().failure;
  query.bind(record.serial, record.user, record.task, TextOrNull{record.name}, record.state,
             record.attempts, record.created, record.started, record.finished,
             failure != nullptr ? std::optional(failure->kind) : std::nullopt,
             TextOrNull{record.options->tag}, bytes, options, history, record.args,
             TextOrNull{record.value});
}

// Jobs mostly finish in the order they came, and a range is much cheaper than its rows one by one.
void Writer::delete_unfinished(const Records& sorted) {
  for (auto first = sorted.begin(); first != sorted.end();) {
    auto last = first;
    while (last + 1 != sorted.end() && last[1]->serial == (*last)->serial + 1) ++last;
    database_.run("DELETE FROM unfinished WHERE serial BETWEEN ? AND ?", (*first)->serial,
                  (*last)->serial);
    first = last + 1;
  }
}

TextOrNull Writer::options_text(const engine::SharedOptions& options) {
  if (options != last_options_) {
    last_options_ = options;
    last_options_text_ = {};
    if (*options != engine::Options()) {
      last_options_text_ = {texts_.emplace_back(protocol::options_json(*options))};
    }
  }
  return last_options_text_;
}

TextOrNull Writer::history_text(const engine::Record& record) {
  if (!record.history) return {};
  return {texts_.emplace_back(protocol::history_json(*record.history))};
}

void Writer::forget_texts() {
  texts_.clear();
  last_options_.reset();
}

}  // namespace jobmill::store
