#include "store/finished_rows.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "protocol/json_text.hpp"

namespace jobmill::store {
namespace {

bool asks_of_json(const engine::Filter& filter) { return filter.key || filter.parent; }

// The conditions only let SQLite choose an index. The others are left to Filter::matches(), or a
// step could run long between two rows.
std::string walk_sql(const engine::Filter& filter, Direction direction) {
  const bool is_unsuccessful = filter.error_kind || !filter.allows(engine::State::kSucceeded);
  const char* narrowed = is_unsuccessful ? "?2 IS NULL AND state > 3" : "?2 IS NULL";
  const bool descends = direction == Direction::kNewestFirst;
  return fmt::format(
      "SELECT serial, state, user, task, tag, error_kind, created, finished, bytes, "
      "name IS NOT NULL, typeof(history) != 'null', typeof(args) = 'null'{} "
      "FROM finished WHERE serial {} ?1 AND {} ORDER BY serial {}",
      asks_of_json(filter) ? ", options, history" : "", descends ? "<" : ">",
      filter.tag ? "tag = ?2" : narrowed, descends ? "DESC" : "");
}

FinishedRow finished_row_from(const Query& row) {
  FinishedRow read{.serial = static_cast<engine::Serial>(row.integer(0)),
                   .facts = {.state = state_from(row.integer(1)),
                             .user = static_cast<engine::UserId>(row.integer(2)),
                             .task = row.text(3),
                             .tag = row.text(4),
                             .created = row.time(6),
                             .finished = row.time(7)}};
  if (!row.is_null(5)) read.facts.error_kind = static_cast<engine::Kind>(row.integer(5));
  return read;
}

// The facts that have no column of their own.
class JsonFacts {
 public:
  void add(const Query& row, const engine::Filter& filter, engine::Filter::Facts& facts) {
    if (filter.key) facts.key = key_ = member(row.text(kOptions), "key");
    if (!filter.parent) return;
    parent_ = member(row.text(kOptions), "parent");
    if (parent_.empty()) parent_ = member(row.text(kHistory), "parent");
    facts.parent = parent_;
  }

 private:
  static constexpr int kOptions = 12;
  static constexpr int kHistory = 13;

  std::string member(std::string_view object, std::string_view name) {
    if (!object.contains(name)) return {};
    return json_.read(object)[name].string_or_empty();
  }

  protocol::JsonReader json_;
  std::string key_;
  std::string parent_;
};

void add_rest(const Query& row, engine::Pages pages, FinishedRow& read) {
  read.finished = row.time(7);
  read.has_name = row.integer(9) != 0;
  read.has_history = row.integer(10) != 0;
  read.has_args_apart = row.integer(11) != 0;
  read.bytes = bytes_on_disk(row.integer(8), read.has_args_apart, pages);
}

}  // namespace

engine::State state_from(std::int64_t stored) {
  return engine::kStates.at(std::clamp<std::int64_t>(stored, 0, engine::kStates.size() - 1));
}

std::optional<engine::Serial> walk_finished(Connection& database, const engine::Filter& filter,
                                            Direction direction, engine::Serial from, Slice& slice,
                                            const std::function<Next(const FinishedRow&)>& visit) {
  const bool wants_only_unfinished =
      filter.states != 0 && filter.states < engine::Filter::bit(engine::State::kSucceeded);
  if (wants_only_unfinished) return std::nullopt;
  Query rows = database.query(walk_sql(filter, direction), from, filter.tag);
  std::optional<JsonFacts> json_facts;
  if (asks_of_json(filter)) json_facts.emplace();
  while (!slice.is_over()) {
    if (!rows.step()) return std::nullopt;
    FinishedRow row = finished_row_from(rows);
    if (json_facts) json_facts->add(rows, filter, row.facts);
    Next next = Next::kGoOn;
    if (filter.matches(row.facts)) {
      add_rest(rows, database.pages(), row);
      next = visit(row);
    }
    if (next == Next::kStopBefore) break;
    from = row.serial;
    if (next == Next::kStopAfter) break;
    slice.count();
  }
  return from;
}

}  // namespace jobmill::store
