#include "store/writer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/invariant.hpp"
#include "protocol/records.hpp"

namespace jobmill::store {
namespace {

constexpr std::size_t kBytesPerRow = 64;
constexpr std::size_t kRowsInStatement = 32;
constexpr std::size_t kUnfinishedColumns = 12;
constexpr std::size_t kFinishedColumns = 16;
constexpr std::size_t kNamedColumns = 3;

TextOrNull args_in_row(const engine::Record& record) {
  return {record.args_apart_size > 0 ? std::string_view() : record.args};
}

// A failed or cancelled job keeps it for a retry.
bool is_done_with_checkpoint(const engine::Record& finished) {
  const bool has_one = finished.history && finished.history->checkpoint_bytes > 0;
  return has_one && finished.state == engine::State::kSucceeded;
}

void write_mark(Connection& database, const engine::ScheduleMark& mark) {
  if (!mark.owner) {
    database.run("INSERT OR REPLACE INTO schedules VALUES (?, ?, ?, ?, ?)", mark.name,
                 mark.handled_until, mark.last_run, mark.last_job, mark.rule);
  } else if (mark.rule.empty()) {
    database.run("DELETE FROM user_schedules WHERE user = ? AND name = ?", *mark.owner, mark.name);
  } else if (mark.definition.empty()) {
    database.run(
        "UPDATE user_schedules SET handled_until = ?, last_run = ?, last_job = ? "
        "WHERE user = ? AND name = ?",
        mark.handled_until, mark.last_run, mark.last_job, *mark.owner, mark.name);
  } else {
    database.run("INSERT OR REPLACE INTO user_schedules VALUES (?, ?, ?, ?, ?, ?, ?, ?)", mark.name,
                 mark.handled_until, mark.last_run, mark.last_job, mark.rule, *mark.owner,
                 mark.definition, mark.token);
  }
}

void write_mark(Connection& database, const engine::TokenMark& mark) {
  using enum engine::TokenMark::Type;
  if (mark.type == kOwnUser) {
    database.run("INSERT OR REPLACE INTO token_users VALUES (?, ?)", mark.name, mark.user);
  } else if (mark.type == kRemoval) {
    database.run("DELETE FROM tokens WHERE hash = ?", mark.hash);
  } else {
    database.run("INSERT OR REPLACE INTO tokens VALUES (?, ?, ?, ?, ?, ?, ?, ?)", mark.hash,
                 mark.type == kSession, mark.name, mark.role, mark.user, mark.tasks, mark.created,
                 mark.expires);
  }
}

}  // namespace

void Writer::commit(engine::Batch& batch) {
  try {
    books_.transaction([&] {
      make_callback_args(batch);
      apply(batch);
    });
  } catch (const SqlError&) {
    forget_texts();
    throw;
  }
}

void Writer::set_running(bool running) {
  database_.transaction([&] { database_.run("UPDATE daemon SET running = ?", running); });
}

void Writer::make_callback_args(engine::Batch& batch) {
  for (auto change = batch.changes.begin(); change != batch.changes.end(); ++change) {
    if (change->parent == 0) continue;
    const auto finish = std::find_if(change, batch.changes.end(), [](const engine::Change& later) {
      return later.type == engine::Change::Type::kFinish;
    });
    invariant(finish != batch.changes.end() && finish->record.serial == change->parent,
              "a callback is followed by its parent's outcome");
    engine::Record parent = finish->record;
    reader_.complete(parent);
    change->args_apart =
        std::make_shared<const std::string>(protocol::callback_args(change->record.args, parent));
    change->record.args_apart_size = change->args_apart->size();
  }
}

void Writer::apply(const engine::Batch& batch) {
  using Type = engine::Change::Type;
  books_.output.add(batch.output);
  // Within a batch, a job is never both accepted and changed.
  Records accepted;
  Records finished;
  for (const engine::Change& change : batch.changes) {
    const engine::Record& record = change.record;
    if (change.type == Type::kUpdate) {
      update(record);
      if (change.checkpoint) books_.families.set_checkpoint(record.serial, *change.checkpoint);
    } else if (change.type == Type::kAmend) {
      amend(change);
    } else if (change.type != Type::kFinish) {
      prepare_to_accept(change);
      accepted.push_back(&record);
    } else if (record.durable) {
      finished.push_back(&record);
      books_.output.forget(record.serial);
      if (is_done_with_checkpoint(record)) books_.families.erase_checkpoint(record.serial);
    }
  }
  std::ranges::sort(finished, {}, &engine::Record::serial);
  delete_unfinished(finished);
  insert("unfinished", kUnfinishedColumns, accepted, &Writer::bind_unfinished);
  insert("finished", kFinishedColumns, finished, &Writer::bind_finished);
  std::erase_if(finished, [](const engine::Record* record) { return record->name.empty(); });
  insert("named", kNamedColumns, finished, &Writer::bind_named);
  write_marks(batch);
  write_key_marks(batch.key_marks);
  forget_texts();
}

void Writer::update(const engine::Record& record) {
  if (record.history) books_.errors.add(record.user, record.serial, record.history->errors);
  database_.run(
      "UPDATE unfinished SET state = ?, attempts = ?, started = ?, history = ? WHERE serial = ?",
      record.state, record.attempts, record.started, history_text(record), record.serial);
}

void Writer::amend(const engine::Change& change) {
  const engine::Record& record = change.record;
  update(record);
  database_.run("UPDATE unfinished SET options = ?, args = ?, args_size = ? WHERE serial = ?",
                options_text(record.options), args_in_row(record), record.args_apart_size,
                record.serial);
  if (change.args_apart) {
    database_.run("INSERT OR REPLACE INTO arguments VALUES (?, ?)", record.serial,
                  *change.args_apart);
  } else if (record.args_apart_size == 0) {
    database_.run("DELETE FROM arguments WHERE job = ?", record.serial);
  }
}

void Writer::write_marks(const engine::Batch& batch) {
  for (const engine::ScheduleMark& mark : batch.marks) write_mark(database_, mark);
  for (const engine::TokenMark& mark : batch.token_marks) write_mark(database_, mark);
  for (const engine::TaskMark& mark : batch.task_marks) {
    if (mark.is_paused || mark.last_start != WallTime()) {
      database_.run("INSERT OR REPLACE INTO tasks VALUES (?, ?, ?)", mark.task, mark.is_paused,
                    mark.last_start);
    } else {
      database_.run("DELETE FROM tasks WHERE name = ?", mark.task);
    }
  }
}

// They are in order of time, so they are appended at one end and go at the other.
void Writer::write_key_marks(const std::vector<engine::KeyMark>& marks) {
  if (marks.empty()) return;
  for (const engine::KeyMark& mark : marks) {
    database_.run("INSERT OR IGNORE INTO key_starts VALUES (?, ?, ?, ?, ?)", mark.next_start,
                  mark.user, mark.task, mark.key, mark.last_start);
  }
  database_.run(
      "DELETE FROM key_starts WHERE next_start <= (SELECT max(next_start) FROM ("
      "SELECT next_start FROM key_starts WHERE next_start <= ? ORDER BY next_start LIMIT ?))",
      marks.back().last_start, 2 * marks.size());
}

// It may have been erased since it was read.
void Writer::take_out_of_finished(const engine::Record& record) {
  if (Query row = database_.query(
          "SELECT state, bytes, typeof(args) = 'null' FROM finished WHERE serial = ?",
          record.serial);
      row.step()) {
    const engine::State state = state_from(row.integer(0));
    const std::size_t bytes = bytes_on_disk(row.integer(1), row.integer(2) != 0, database_.pages());
    books_.usage.count_job({state, record.user, record.task}, bytes, -1);
    if (record.options->lineage) books_.families.note_reopened(record, state, bytes);
  }
  database_.run("DELETE FROM finished WHERE serial = ?", record.serial);
  books_.names.remove(record.serial);
  if (record.args_apart_size == 0) {
    database_.run("DELETE FROM arguments WHERE job = ?", record.serial);
  }
  if (record.history) books_.errors.add(record.user, record.serial, record.history->errors);
}

void Writer::prepare_to_accept(const engine::Change& change) {
  const engine::Serial serial = change.record.serial;
  if (change.type == engine::Change::Type::kReopen) take_out_of_finished(change.record);
  if (change.type == engine::Change::Type::kSpawn && change.record.options->lineage) {
    books_.families.add(change.record, change.fingerprint);
  }
  if (change.record.args_apart_size > 0) {
    database_.run("INSERT OR IGNORE INTO arguments VALUES (?, ?)", serial, *change.args_apart);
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
    sqlite3_stmt*& statement = inserts_[{std::string(table), rows}];
    if (statement == nullptr) {
      const std::string row = fmt::format("({})", fmt::join(std::vector(columns, '?'), ","));
      statement = database_.prepare(fmt::format("INSERT OR FAIL INTO {} VALUES {}", table,
                                                fmt::join(std::vector(rows, row), ",")));
    }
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
             history_text(record), args_in_row(record), record.args_apart_size);
}

void Writer::bind_finished(Query& query, const engine::Record& record) {
  const TextOrNull history = history_text(record);
  const TextOrNull options = options_text(record.options);
  // A name and a tag are each in a second place too.
  const std::size_t indexed = 2 * record.name.size() + 2 * record.options->tag.size();
  std::size_t bytes = kBytesPerRow + record.task.size() + indexed + options.text.size() +
                      history.text.size() + args_in_row(record).text.size() + record.value.size();
  if (record.history && !is_done_with_checkpoint(record)) bytes += record.history->checkpoint_bytes;
  const bool has_args_apart = record.args_apart_size > 0;
  const engine::Pages pages = database_.pages();
  if (has_args_apart) bytes = pages.row_bytes(bytes) + pages.row_bytes(record.args_apart_size);
  const std::size_t on_disk = bytes_on_disk(bytes, has_args_apart, pages);
  books_.usage.count_job({record.state, record.user, record.task}, on_disk, +1);
  if (record.options->lineage) books_.families.note_finished(record, on_disk);
  const engine::Failure* failure = record.outcome().failure;
  query.bind(record.serial, record.user, record.task, TextOrNull{record.name}, record.state,
             record.attempts, record.created, record.started, record.finished,
             failure != nullptr ? std::optional(failure->kind) : std::nullopt,
             TextOrNull{record.options->tag}, bytes, options, history, args_in_row(record),
             TextOrNull{record.value});
}

void Writer::bind_named(Query& query, const engine::Record& record) {
  books_.names.note_inserted(record);
  query.bind(record.serial, record.user, record.name);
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
    if (!options->empty()) {
      last_options_text_ = {texts_.emplace_back(protocol::options_json(*options))};
    }
  }
  return last_options_text_;
}

TextOrNull Writer::history_text(const engine::Record& record) {
  if (!record.history) return {};
  using protocol::Errors;
  const Errors errors = is_finished(record.state) ? Errors::kWith : Errors::kWithout;
  return {texts_.emplace_back(protocol::history_json(*record.history, errors))};
}

void Writer::forget_texts() {
  texts_.clear();
  last_options_.reset();
}

}  // namespace jobmill::store
