#include "store/reader.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "protocol/records.hpp"
#include "store/codec.hpp"

namespace jobmill::store {
namespace {

// In the order of Column.
constexpr std::string_view kCommonColumns =
    "serial, user, task, name, state, attempts, created, started, options, history";
enum Column {
  kSerial,
  kUser,
  kTask,
  kName,
  kState,
  kAttempts,
  kCreated,
  kStarted,
  kOptions,
  kHistory,
  kFirstOther,
};

constexpr std::size_t kOutputInStep = kMiB;

// Takes the next job of the search, which goes in order of serial. False if there is none.
bool advance(DependentSearch& search) {
  const bool has_root = search.next_root < search.roots.size();
  if (!has_root && search.ahead.empty()) return false;
  const engine::Serial root = has_root ? search.roots[search.next_root] : kAboveAll;
  search.current = search.ahead.empty() ? root : std::min(root, *search.ahead.begin());
  search.ahead.erase(search.current);
  search.last_dependent = 0;
  if (search.current == root) {
    ++search.next_root;
  } else {
    search.found.push_back(search.current);
  }
  return true;
}

engine::Failure lost_on_disk(const std::string& what) {
  return {engine::Kind::kInterrupted, "the store is damaged, and cannot give " + what};
}

}  // namespace

engine::Record Reader::read_record(const Query& row) {
  if (const std::string_view options = row.text(kOptions); options != last_options_text_) {
    last_options_ = boost::make_shared<engine::Options>(
        options.empty() ? engine::Options() : decode_options(json_.read(options)));
    last_options_text_ = options;
  }
  engine::Record record{.serial = static_cast<engine::Serial>(row.integer(kSerial)),
                        .user = static_cast<engine::UserId>(row.integer(kUser)),
                        .state = state_from(row.integer(kState)),
                        .attempts = static_cast<std::uint32_t>(row.integer(kAttempts)),
                        .created = row.time(kCreated),
                        .started = row.time(kStarted),
                        .task = std::string(row.text(kTask)),
                        .name = std::string(row.text(kName)),
                        .options = last_options_};
  if (!row.is_null(kHistory)) {
    record.history =
        std::make_shared<engine::History>(decode_history(json_.read(row.text(kHistory))));
  }
  return record;
}

// It must be there.
engine::Record Reader::read_finished(engine::Serial serial, std::size_t longest_text) {
  enum { kFinished = kFirstOther, kBytes, kHasArgs, kHasValue };
  static const std::string kSql = fmt::format(
      "SELECT {}, finished, bytes, typeof(args) != 'null', typeof(value) != 'null' "
      "FROM finished WHERE serial = ?",
      kCommonColumns);
  Query row = database_.query(kSql, serial);
  if (!row.step()) throw SqlError(SQLITE_CORRUPT, "a job that an index has is missing");
  engine::Record record = read_record(row);
  record.finished = row.time(kFinished);

  const bool is_short = std::cmp_less_equal(row.integer(kBytes), longest_text);
  const auto is_wanted = [&](int has_it, const char* column) {
    if (row.integer(has_it) == 0) return false;
    return is_short || database_.size_of("finished", column, serial) <= longest_text;
  };
  Query texts =
      database_.query("SELECT iif(?, args, ''), iif(?, value, '') FROM finished WHERE serial = ?",
                      is_wanted(kHasArgs, "args"), is_wanted(kHasValue, "value"), serial);
  texts.step();
  record.args = texts.text(0);
  record.value = texts.text(1);
  if (row.integer(kHasArgs) == 0) record.args = args_apart(serial, longest_text).value_or("");
  add_errors(record);
  add_offspring(record);
  return record;
}

std::optional<std::string> Reader::args_apart(engine::Serial job, std::size_t most) {
  if (most != SIZE_MAX) {
    if (database_.number("SELECT 1 FROM arguments WHERE job = ?", job) == 0) return std::nullopt;
    if (database_.size_of("arguments", "args", job) > most) return std::nullopt;
  }
  Query row = database_.query("SELECT args FROM arguments WHERE job = ?", job);
  return row.step() ? std::optional<std::string>(row.text(0)) : std::nullopt;
}

void Reader::complete(engine::Record& record, std::size_t most) {
  if (!record.durable) return;
  const bool lacks_args = record.args.empty() && record.args_apart_size > 0;
  if (lacks_args && record.args_apart_size <= most) {
    record.args = args_apart(record.serial).value_or("null");  // it has just been erased
  }
  add_errors(record);
  add_offspring(record);
}

// Those that the record has are the latest, and may be in rows too.
void Reader::add_errors(engine::Record& record) {
  if (!record.history || record.attempts == 0) return;
  const std::vector<engine::FailedAttempt>& own = record.history->errors;
  const std::uint32_t below = own.empty() ? record.attempts + 1 : own.front().attempt;
  std::vector<engine::FailedAttempt> errors;
  Query rows = database_.query(
      "SELECT attempt, kind, message, started, finished FROM errors "
      "WHERE job = ? AND attempt < ? ORDER BY attempt",
      record.serial, below);
  while (rows.step()) {
    const auto kind = std::min<std::size_t>(rows.integer(1), engine::kKindNames.size() - 1);
    errors.push_back({static_cast<std::uint32_t>(rows.integer(0)), static_cast<engine::Kind>(kind),
                      std::string(rows.text(2)), rows.time(3), rows.time(4)});
  }
  if (errors.empty()) return;
  errors.insert(errors.end(), own.begin(), own.end());
  if (errors.size() > engine::kErrorsKept) {
    errors.erase(errors.begin(), errors.end() - engine::kErrorsKept);
  }
  const auto history = std::make_shared<engine::History>(*record.history);
  history->errors = std::move(errors);
  record.history = history;
}

bool Reader::fetch(engine::Fetch& fetch, Slice& slice) {
  try {
    if (fetch.wants_args && !fetch.args) {
      std::optional<std::string> args = args_apart(fetch.serial);
      if (!args) throw SqlError(SQLITE_CORRUPT, "the row is missing");
      slice.count(args->size());
      fetch.args = std::make_shared<const std::string>(std::move(*args));
    }
    return !fetch.options->has_prerequisites() || fetch_values(fetch, slice);
  } catch (const SqlError& error) {
    if (error.code != SQLITE_CORRUPT) throw;
    fetch.failure = lost_on_disk(fmt::format("what the job needs ({})", error.what()));
    return true;
  }
}

bool Reader::fetch_values(engine::Fetch& fetch, Slice& slice) {
  const engine::Options& options = *fetch.options;
  Query rows = database_.query(
      "SELECT serial, state, attempts, value, prerequisite "
      "FROM links LEFT JOIN finished ON serial = prerequisite "
      "WHERE job = ? AND place >= ? ORDER BY place",
      fetch.serial, fetch.prerequisites_read);
  std::string& list = fetch.prerequisites_json;
  for (std::size_t& place = fetch.prerequisites_read; place < options.prerequisite_count();
       ++place) {
    if (slice.is_over()) return false;
    const std::string& id = options.prerequisite_id(place);
    const bool has_link = rows.step();
    const bool has_ended = has_link && !rows.is_null(0);
    const bool has_succeeded =
        has_ended && state_from(rows.integer(1)) == engine::State::kSucceeded;
    if (!has_link || (options.needs_success_of(place) && !has_succeeded)) {
      fetch.failure = {.kind = engine::Kind::kDependency,
                       .message = "its prerequisite " + quoted_name(id) + " has expired",
                       .prerequisite = id};
      return true;
    }
    const std::size_t size_before = list.size();
    if (has_ended) {
      append_outcome(list, id, rows);
    } else {
      // Since it ended it has been reopened, unless it was refused and so was never stored.
      const bool is_open =
          database_.number("SELECT 1 FROM unfinished WHERE serial = ?", rows.integer(4)) != 0;
      engine::append_outcome(list, id,
                             is_open ? engine::State::kWaiting : engine::State::kCancelled, 0, "");
    }
    slice.count(list.size() - size_before);
  }
  list += ']';
  return true;
}

// The row starts with a finished job's serial, state, attempts and value.
void Reader::append_outcome(std::string& list, std::string_view request_id, const Query& row) {
  const engine::State state = state_from(row.integer(1));
  const std::string error = state == engine::State::kFailed ? error_of(row.integer(0)) : "";
  engine::append_outcome(list, request_id, state, row.integer(2),
                         error.empty() ? row.text(3) : error);
}

std::string Reader::error_of(engine::Serial failed) {
  Query row = database_.query("SELECT history FROM finished WHERE serial = ?", failed);
  if (!row.step() || row.is_null(0)) return "";
  const protocol::JsonValue error = json_.read(row.text(0))["error"];
  return error.present() ? std::string(error.raw()) : "";
}

engine::Prerequisite Reader::as_prerequisite(engine::Serial serial, bool with_value) {
  Query row = database_.query(
      "SELECT state, attempts, bytes, iif(?, value, '') FROM finished WHERE serial = ?", with_value,
      serial);
  if (!row.step()) return {serial};
  engine::Prerequisite found{serial, state_from(row.integer(0)),
                             static_cast<std::uint32_t>(row.integer(1))};
  if (found.state == engine::State::kFailed && with_value) {
    found.value = std::make_shared<const std::string>(error_of(serial));
  }
  if (found.state != engine::State::kSucceeded) return found;
  found.bytes_on_disk = row.integer(2);
  if (with_value) {
    found.value = std::make_shared<const std::string>(row.text(3));
    found.value_size = found.value->size();
  } else if (std::cmp_greater(row.integer(2), engine::kLongestArgsInJob)) {
    found.value_size = database_.size_of("finished", "value", serial);
  }
  return found;
}

void Reader::add_links(engine::StoredJob& job) {
  const std::size_t count = job.record.options->prerequisite_count();
  if (count == 0) return;
  Query links = database_.query("SELECT prerequisite FROM links WHERE job = ? ORDER BY place",
                                job.record.serial);
  while (links.step()) job.prerequisites.push_back(as_prerequisite(links.integer(0), false));
  job.prerequisites.resize(count);
}

std::uint64_t Reader::last_seq(engine::Serial serial) {
  return database_.number("SELECT max(seq) FROM output WHERE job = ?", serial);
}

void Reader::for_each_unfinished(const std::function<void(const engine::StoredJob&)>& visit) {
  enum { kArgs = kFirstOther, kArgsSize };
  Query rows = database_.query(
      fmt::format("SELECT {}, args, args_size FROM unfinished ORDER BY serial", kCommonColumns));
  engine::Serial next_with_output = 0;
  engine::Serial next_with_children = 0;
  while (rows.step()) {
    engine::StoredJob job{read_record(rows)};
    const engine::Serial serial = job.record.serial;
    job.record.args = rows.text(kArgs);
    job.record.args_apart_size = rows.integer(kArgsSize);
    add_links(job);
    if (next_with_output < serial) {
      next_with_output = database_.number(
          "SELECT ifnull((SELECT min(job) FROM output WHERE job >= ?1), ?2)", serial, kAboveAll);
    }
    if (next_with_output == serial) job.last_seq = last_seq(serial);
    if (next_with_children < serial) {
      next_with_children = database_.number(
          "SELECT ifnull((SELECT min(job) FROM families WHERE job >= ?1), ?2)", serial, kAboveAll);
    }
    if (next_with_children == serial) add_brood(job);
    visit(job);
  }
}

std::vector<engine::TaskMark> Reader::task_marks() {
  std::vector<engine::TaskMark> marks;
  for (Query rows = database_.query("SELECT name, paused, last_start FROM tasks"); rows.step();) {
    marks.push_back({std::string(rows.text(0)), rows.integer(1) != 0, rows.time(2)});
  }
  return marks;
}

std::vector<engine::TokenMark> Reader::token_marks() {
  using enum engine::TokenMark::Type;
  std::vector<engine::TokenMark> marks;
  for (Query rows = database_.query("SELECT name, user FROM token_users"); rows.step();) {
    marks.push_back({.type = kOwnUser,
                     .name = std::string(rows.text(0)),
                     .user = static_cast<engine::UserId>(rows.integer(1))});
  }
  for (Query rows = database_.query("SELECT * FROM tokens ORDER BY is_session"); rows.step();) {
    marks.push_back({rows.integer(1) != 0 ? kSession : kToken, std::string(rows.text(0)),
                     std::string(rows.text(2)), static_cast<std::uint8_t>(rows.integer(3)),
                     static_cast<engine::UserId>(rows.integer(4)), std::string(rows.text(5)),
                     rows.time(6), rows.time(7)});
  }
  return marks;
}

void Reader::for_each_key_mark(const std::function<void(const engine::KeyMark&)>& visit) {
  Query rows = database_.query("SELECT user, task, key, last_start, next_start FROM key_starts");
  while (rows.step()) {
    visit({static_cast<engine::UserId>(rows.integer(0)), std::string(rows.text(1)),
           std::string(rows.text(2)), rows.time(3), rows.time(4)});
  }
}

std::vector<engine::ScheduleMark> Reader::schedule_marks() {
  std::vector<engine::ScheduleMark> marks;
  Query rows = database_.query(
      "SELECT *, NULL, NULL, NULL FROM schedules UNION ALL SELECT * FROM user_schedules");
  while (rows.step()) {
    marks.push_back({std::string(rows.text(0)), rows.time(1), rows.time(2),
                     static_cast<engine::Serial>(rows.integer(3)), std::string(rows.text(4))});
    if (rows.is_null(5)) continue;
    marks.back().owner = static_cast<engine::UserId>(rows.integer(5));
    marks.back().definition = rows.text(6);
    marks.back().token = rows.text(7);
  }
  return marks;
}

// An id is a job's name, or else spells out its serial.
std::vector<NameTable::Job> Reader::jobs_called(std::string_view request_id,
                                                std::optional<engine::UserId> user) {
  std::vector<NameTable::Job> jobs;
  const auto check = [&](engine::Serial serial) {
    Query row =
        database_.query("SELECT user FROM finished WHERE serial = ?1 AND ifnull(name, ?2) = ?2",
                        serial, request_id);
    if (!row.step()) return;
    const auto owner = static_cast<engine::UserId>(row.integer(0));
    if (user.value_or(owner) == owner) jobs.push_back({owner, serial});
  };
  for (const NameTable::Job& job : names_.candidates(request_id)) {
    if (user.value_or(job.user) == job.user) check(job.serial);
  }
  if (const auto serial = engine::GeneratedId::parse(request_id)) check(*serial);
  return jobs;
}

std::optional<engine::Serial> Reader::serial_of(engine::UserId user, std::string_view request_id) {
  const std::vector<NameTable::Job> jobs = jobs_called(request_id, user);
  if (jobs.empty()) return std::nullopt;
  return std::ranges::max(jobs, {}, &NameTable::Job::serial).serial;
}

std::optional<engine::Record> Reader::find(engine::UserId user, std::string_view request_id) {
  const auto serial = serial_of(user, request_id);
  return serial ? std::optional(read_finished(*serial, SIZE_MAX)) : std::nullopt;
}

std::optional<engine::Prerequisite> Reader::find_prerequisite(engine::UserId user,
                                                              std::string_view request_id,
                                                              bool with_value) {
  LastPrerequisite& last = last_prerequisite_;
  const bool is_last = last.user == user && last.request_id == request_id;
  if (is_last && !with_value && last.total_changes == database_.total_changes()) return last.job;

  const auto serial = serial_of(user, request_id);
  if (!serial) return std::nullopt;
  engine::Prerequisite job = as_prerequisite(*serial, with_value);
  if (!with_value) last = {user, std::string(request_id), database_.total_changes(), job};
  return job;
}

std::set<engine::UserId> Reader::users_of(std::string_view request_id) {
  std::set<engine::UserId> users;
  for (const NameTable::Job& job : jobs_called(request_id, std::nullopt)) users.insert(job.user);
  return users;
}

std::optional<engine::State> Reader::finished_state(engine::Serial serial) {
  Query row = database_.query("SELECT state FROM finished WHERE serial = ?", serial);
  return row.step() ? std::optional(static_cast<engine::State>(row.integer(0))) : std::nullopt;
}

Page Reader::list(const engine::Filter& filter, engine::Serial before, std::size_t limit) {
  Page page;
  Slice slice;
  const auto visit = [&](const FinishedRow& job) {
    page.records.push_back(read_finished(job.serial, protocol::kLongestReadForList));
    slice.count(std::min(job.bytes, protocol::kLongestReadForList));
    return page.records.size() < limit ? Next::kGoOn : Next::kStopAfter;
  };
  page.resume_at = walk_finished(database_, filter, Direction::kNewestFirst, before, slice, visit);
  return page;
}

Tally Reader::count(const engine::Filter& filter, engine::Serial before) {
  Tally tally;
  Slice slice;
  const auto visit = [&tally](const FinishedRow& job) {
    ++tally.counts[job.facts.state];
    return Next::kGoOn;
  };
  tally.resume_at = walk_finished(database_, filter, Direction::kNewestFirst, before, slice, visit);
  return tally;
}

Matches Reader::retriable(const engine::Filter& filter, engine::Serial before) {
  engine::Filter unsuccessful = filter;
  unsuccessful.states = 0;
  for (const engine::State state : {engine::State::kFailed, engine::State::kCancelled}) {
    if (filter.allows(state)) unsuccessful.states |= engine::Filter::bit(state);
  }
  Matches matches;
  if (unsuccessful.states == 0) return matches;
  Slice slice;
  const auto visit = [&matches](const FinishedRow& job) {
    matches.serials.push_back(job.serial);
    return Next::kGoOn;
  };
  matches.resume_at =
      walk_finished(database_, unsuccessful, Direction::kNewestFirst, before, slice, visit);
  return matches;
}

// A dependent is always newer than its prerequisite.
bool Reader::find_dependents(DependentSearch& search) {
  Slice slice;
  do {
    Query rows = database_.query(
        "SELECT job, error_kind FROM links LEFT JOIN finished ON serial = job "
        "WHERE prerequisite = ? AND job > ? ORDER BY job",
        search.current, search.last_dependent);
    for (slice.count(); !slice.is_over() && rows.step(); slice.count()) {
      search.last_dependent = rows.integer(0);
      const bool failed_for_it = rows.integer(1) == static_cast<int>(engine::Kind::kDependency);
      if (failed_for_it) search.ahead.insert(search.last_dependent);
    }
    if (slice.is_over()) return true;
  } while (advance(search));
  return false;
}

std::optional<engine::StoredJob> Reader::load_unsuccessful(engine::Serial serial) {
  const auto state = finished_state(serial);
  if (!state || state == engine::State::kSucceeded) return std::nullopt;
  engine::StoredJob job{read_finished(serial, SIZE_MAX)};
  add_links(job);
  add_brood(job);
  job.last_seq = last_seq(serial);
  return job;
}

std::vector<engine::StoredOutput> Reader::output(engine::Serial serial, std::uint64_t after_seq) {
  std::vector<engine::StoredOutput> pieces;
  Query rows = database_.query(
      "SELECT seq, attempt, data FROM output WHERE job = ? AND seq > ? ORDER BY seq", serial,
      after_seq);
  for (std::size_t bytes = 0; bytes < kOutputInStep && rows.step();) {
    pieces.push_back({serial, static_cast<std::uint64_t>(rows.integer(0)),
                      static_cast<std::uint32_t>(rows.integer(1)), std::string(rows.text(2))});
    bytes += pieces.back().bytes();
  }
  return pieces;
}

bool Reader::output_is_cut(engine::Serial serial) {
  return database_.number("SELECT 1 FROM output WHERE job = ? AND data IS NULL", serial) != 0;
}

}  // namespace jobmill::store
