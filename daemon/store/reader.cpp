#include "store/reader.hpp"

#include <fmt/core.h>

#include "base/units.hpp"
#include "protocol/records.hpp"
#include "store/codec.hpp"
#include "store/name_index.hpp"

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
  kArgs,
  kValue,
  kFinished,
};

constexpr std::int64_t kRowsInStep = 50'000;
constexpr std::size_t kOutputInStep = kMiB;

std::string select_finished(std::string_view condition) {
  return fmt::format("SELECT {}, args, value, finished FROM finished WHERE {}", kCommonColumns,
                     condition);
}

// ?1 is the id, and ?2 the serial that it spells out, if any.
std::string with_request_id() {
  return fmt::format(
      "serial IN (SELECT serial FROM {} WHERE name = ?1 UNION ALL SELECT ?2) AND ifnull(name, ?1) "
      "= ?1",
      kIndexedNames);
}

engine::State state_from(std::int64_t stored) {
  return engine::kStates.at(std::clamp<std::int64_t>(stored, 0, engine::kStates.size() - 1));
}

engine::Filter::Facts facts_from(const Arguments& given) {
  enum Place { kStateAt, kUserAt, kTaskAt, kTagAt, kErrorKindAt, kCreatedAt };
  engine::Filter::Facts facts{.state = state_from(given.integer(kStateAt)),
                              .user = static_cast<engine::UserId>(given.integer(kUserAt)),
                              .task = given.text(kTaskAt),
                              .tag = given.text(kTagAt),
                              .created = WallTime(WallTime::duration(given.integer(kCreatedAt)))};
  if (!given.is_null(kErrorKindAt)) {
    facts.error_kind = static_cast<engine::Kind>(given.integer(kErrorKindAt));
  }
  return facts;
}

}  // namespace

Reader::Reader(Connection& database) : database_(database) {
  database.define("matches_filter",
                  [this](const Arguments& given) { return filter_.matches(facts_from(given)); });
}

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
                        .finished = row.time(kFinished),
                        .task = std::string(row.text(kTask)),
                        .name = std::string(row.text(kName)),
                        .args = std::string(row.text(kArgs)),
                        .value = std::string(row.text(kValue)),
                        .options = last_options_};
  if (!row.is_null(kHistory)) {
    record.history =
        std::make_shared<engine::History>(decode_history(json_.read(row.text(kHistory))));
  }
  return record;
}

engine::Prerequisite Reader::read_prerequisite(engine::Serial serial) {
  Query row =
      database_.query("SELECT state, attempts, value FROM finished WHERE serial = ?", serial);
  if (!row.step()) return {serial};
  return {serial, static_cast<engine::State>(row.integer(0)),
          static_cast<std::uint32_t>(row.integer(1)),
          std::make_shared<const std::string>(row.text(2))};
}

engine::StoredJob Reader::with_links(engine::Record record) {
  engine::StoredJob job{std::move(record)};
  if (job.record.options->after.empty()) return job;
  Query links = database_.query("SELECT prerequisite FROM links WHERE job = ? ORDER BY place",
                                job.record.serial);
  std::map<engine::Serial, engine::Prerequisite> found;
  while (links.step()) {
    const auto serial = static_cast<engine::Serial>(links.integer(0));
    const auto [place, is_new] = found.try_emplace(serial);
    if (is_new) {
      const auto known = last_prerequisites_.find(serial);
      const bool is_final =
          known != last_prerequisites_.end() && known->second.state == engine::State::kSucceeded;
      place->second = is_final ? known->second : read_prerequisite(serial);
    }
    job.prerequisites.push_back(place->second);
  }
  last_prerequisites_ = std::move(found);
  job.prerequisites.resize(job.record.options->after.size());
  return job;
}

std::uint64_t Reader::last_seq(engine::Serial serial) {
  return database_.number("SELECT max(seq) FROM output WHERE job = ?", serial);
}

void Reader::for_each_unfinished(const std::function<void(engine::StoredJob)>& visit) {
  constexpr int kHasOutput = kFinished + 1;
  Query rows = database_.query(fmt::format(
      "SELECT {}, args, NULL, 0, EXISTS (SELECT 1 FROM output WHERE job = serial) FROM unfinished",
      kCommonColumns));
  while (rows.step()) {
    engine::StoredJob job = with_links(read_record(rows));
    if (rows.integer(kHasOutput) != 0) job.last_seq = last_seq(job.record.serial);
    visit(std::move(job));
  }
  last_prerequisites_.clear();
}

std::vector<engine::ScheduleMark> Reader::schedule_marks() {
  std::vector<engine::ScheduleMark> marks;
  Query rows =
      database_.query("SELECT name, handled_until, last_run, last_job, rule FROM schedules");
  while (rows.step()) {
    marks.push_back({std::string(rows.text(0)), rows.time(1), rows.time(2),
                     static_cast<engine::Serial>(rows.integer(3)), std::string(rows.text(4))});
  }
  return marks;
}

NameFilter Reader::name_filter() {
  NameFilter filter(database_.number("SELECT count(*) FROM names") +
                    database_.number("SELECT count(*) FROM name_changes"));
  Query rows = database_.query(fmt::format("SELECT user, name FROM {}", kIndexedNames));
  while (rows.step()) filter.add(rows.integer(0), rows.text(1));
  return filter;
}

std::optional<engine::Record> Reader::find(engine::UserId user, std::string_view request_id) {
  static const std::string kSql =
      select_finished(with_request_id() + " AND user = ?3 ORDER BY serial DESC");
  Query row = database_.query(kSql, request_id, engine::GeneratedId::parse(request_id), user);
  return row.step() ? std::optional(read_record(row)) : std::nullopt;
}

std::set<engine::UserId> Reader::users_of(std::string_view request_id) {
  static const std::string kSql = "SELECT user FROM finished WHERE " + with_request_id();
  std::set<engine::UserId> users;
  Query rows = database_.query(kSql, request_id, engine::GeneratedId::parse(request_id));
  while (rows.step()) users.insert(rows.integer(0));
  return users;
}

std::optional<engine::State> Reader::finished_state(engine::Serial serial) {
  Query row = database_.query("SELECT state FROM finished WHERE serial = ?", serial);
  return row.step() ? std::optional(static_cast<engine::State>(row.integer(0))) : std::nullopt;
}

Query Reader::select(std::string_view columns, const engine::Filter& filter, engine::Serial from,
                     engine::Serial before) {
  // Filter::matches() decides. The other terms only let SQLite choose an index.
  const bool unsuccessful = filter.error_kind || !filter.allows(engine::State::kSucceeded);
  const std::string sql = fmt::format(
      "SELECT {} FROM finished WHERE serial >= ?1 AND serial < ?2 AND {} {} "
      "AND matches_filter(state, user, task, tag, error_kind, created) ORDER BY serial DESC",
      columns, filter.tag ? "tag = ?3" : "?3 IS NULL", unsuccessful ? "AND state > 3" : "");
  filter_ = filter;
  return database_.query(sql, from, before, filter_.tag);
}

// Where a step that ends at `before` starts; 0 for the last one.
engine::Serial Reader::step_start(engine::Serial before) {
  return database_.number(
      "SELECT serial FROM finished WHERE serial < ? ORDER BY serial DESC LIMIT 1 OFFSET ?", before,
      kRowsInStep);
}

Page Reader::list(const engine::Filter& filter, engine::Serial before, std::size_t limit) {
  static const std::string kBriefColumns = fmt::format(
      "{0}, iif(bytes < {1} OR length(args) < {1}, args, ''), "
      "iif(bytes < {1} OR length(value) < {1}, value, ''), finished",
      kCommonColumns, protocol::kLongestReadForList);
  Page page;
  if (filter.states != 0 && filter.states < engine::Filter::bit(engine::State::kSucceeded)) {
    return page;
  }
  const engine::Serial from = step_start(before);
  if (from != 0) page.resume_at = from;
  Query rows = select(kBriefColumns, filter, from, before);
  while (page.records.size() < limit && rows.step()) page.records.push_back(read_record(rows));
  if (page.records.size() == limit) page.resume_at = page.records.back().serial;
  return page;
}

Tally Reader::count(const engine::Filter& filter, engine::Serial before) {
  const engine::Serial from = step_start(before);
  Tally tally;
  if (from != 0) tally.resume_at = from;
  for (Query rows = select("state", filter, from, before); rows.step();) {
    ++tally.counts[state_from(rows.integer(0))];
  }
  return tally;
}

std::vector<engine::Serial> Reader::retriable(const engine::Filter& filter) {
  engine::Filter unsuccessful = filter;
  unsuccessful.states = 0;
  for (const engine::State state : {engine::State::kFailed, engine::State::kCancelled}) {
    if (filter.allows(state)) unsuccessful.states |= engine::Filter::bit(state);
  }
  std::vector<engine::Serial> serials;
  if (unsuccessful.states == 0) return serials;
  for (Query rows = select("serial", unsuccessful, 0, INT64_MAX); rows.step();) {
    serials.push_back(rows.integer(0));
  }
  return serials;
}

std::vector<engine::Serial> Reader::with_failed_dependents(std::vector<engine::Serial> serials) {
  std::set<engine::Serial> all(serials.begin(), serials.end());
  while (!serials.empty()) {
    Query rows = database_.query(
        "SELECT job FROM links JOIN finished ON serial = job "
        "WHERE prerequisite = ? AND error_kind = ?",
        serials.back(), engine::Kind::kDependency);
    serials.pop_back();
    while (rows.step()) {
      if (all.insert(rows.integer(0)).second) serials.push_back(rows.integer(0));
    }
  }
  return {all.begin(), all.end()};
}

std::optional<engine::StoredJob> Reader::load_unsuccessful(engine::Serial serial) {
  static const std::string kSql = select_finished("serial = ? AND state > 3");
  Query row = database_.query(kSql, serial);
  if (!row.step()) return std::nullopt;
  engine::StoredJob job = with_links(read_record(row));
  job.last_seq = last_seq(job.record.serial);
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
