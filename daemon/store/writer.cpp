#include "store/writer.hpp"

#include <algorithm>

#include "protocol/records.hpp"

namespace jobmill::store {
namespace {

constexpr std::int64_t kBytesPerRow = 80;

std::string history_text(const jobs::Record& record) {
  return record.history ? protocol::history_json(*record.history) : "";
}

}  // namespace

void Writer::commit(const jobs::Batch& batch) {
  try {
    database_.transaction([&] { apply(batch); });
  } catch (const SqlError&) {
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

void Writer::apply(const jobs::Batch& batch) {
  using Type = jobs::Change::Type;
  insert_unfinished_ = database_.prepare("INSERT INTO unfinished VALUES (?,?,?,?,?,?,?,?,?,?,?)");
  insert_finished_ =
      database_.prepare("INSERT OR FAIL INTO finished VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)");
  added_bytes_ = 0;
  for (const jobs::StoredOutput& output : batch.output) {
    database_.run("INSERT OR REPLACE INTO output VALUES (?, ?, ?, ?)", output.serial, output.seq,
                  output.attempt, TextOrNull{output.data});
  }
  std::vector<jobs::Serial> finished;
  for (const jobs::Change& change : batch.changes) {
    const jobs::Record& record = change.record;
    if (change.type == Type::kFinish) {
      if (!record.durable) continue;
      insert_finished(record);
      finished.push_back(record.serial);
    } else if (change.type == Type::kUpdate) {
      database_.run(
          "UPDATE unfinished SET state = ?, attempts = ?, started = ?, history = ? "
          "WHERE serial = ?",
          record.state, record.attempts, record.started, TextOrNull{history_text(record)},
          record.serial);
    } else {
      insert_unfinished(change);
    }
  }
  delete_unfinished(finished);
  for (const jobs::ScheduleMark& mark : batch.marks) {
    database_.run("INSERT OR REPLACE INTO schedules VALUES (?, ?, ?, ?)", mark.name,
                  mark.handled_until, mark.last_run, mark.last_job);
  }
  if (added_bytes_ != 0) {
    database_.run("UPDATE daemon SET finished_bytes = finished_bytes + ?", added_bytes_);
  }
}

void Writer::insert_unfinished(const jobs::Change& change) {
  const jobs::Record& record = change.record;
  if (change.type == jobs::Change::Type::kReopen) {
    added_bytes_ -= database_.number("SELECT bytes FROM finished WHERE serial = ?", record.serial);
    database_.run("DELETE FROM finished WHERE serial = ?", record.serial);
  }
  Query(insert_unfinished_)
      .bind(record.serial, record.user, record.task, TextOrNull{record.name}, record.state,
            record.attempts, record.created, record.started, options_text(record.options),
            TextOrNull{history_text(record)}, record.args)
      .step();
  for (std::size_t place = 0; place < change.prerequisites.size(); ++place) {
    database_.run("INSERT OR REPLACE INTO links VALUES (?, ?, ?)", record.serial, place,
                  change.prerequisites[place]);
  }
}

void Writer::insert_finished(const jobs::Record& record) {
  const std::string history = history_text(record);
  const TextOrNull options = options_text(record.options);
  auto bytes =
      static_cast<std::int64_t>(kBytesPerRow + 2 * record.name.size() + options.text.size() +
                                history.size() + record.args.size() + record.value.size());
  if (record.history) {  // a job with output has one
    bytes +=
        database_.number("SELECT total(length(CAST(data AS BLOB)) + ?) FROM output WHERE job = ?",
                         jobs::kBytesPerOutput, record.serial);
  }
  added_bytes_ += bytes;
  const jobs::Failure* failure = record.outcome().failure;
  Query(insert_finished_)
      .bind(record.serial, record.user, record.task, TextOrNull{record.name}, record.state,
            record.attempts, record.created, record.started, record.finished,
            failure != nullptr ? std::optional(failure->kind) : std::nullopt,
            TextOrNull{record.options->tag}, bytes, options, TextOrNull{history}, record.args,
            TextOrNull{record.value})
      .step();
}

// Jobs mostly finish in the order they came, and a range is much cheaper than its rows one by one.
void Writer::delete_unfinished(std::vector<jobs::Serial>& serials) {
  std::ranges::sort(serials);
  for (auto first = serials.begin(); first != serials.end();) {
    auto last = first;
    while (last + 1 != serials.end() && last[1] == *last + 1) ++last;
    database_.run("DELETE FROM unfinished WHERE serial BETWEEN ? AND ?", *first, *last);
    first = last + 1;
  }
}

TextOrNull Writer::options_text(const jobs::SharedOptions& options) {
  if (options != last_options_) {
    last_options_ = options;
    last_options_text_ = *options == jobs::Options() ? "" : protocol::options_json(*options);
  }
  return {last_options_text_};
}

}  // namespace jobmill::store
