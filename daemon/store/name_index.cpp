#include "store/name_index.hpp"

namespace jobmill::store {
namespace {

// Names that are counted up share this, and so fall on the same page anyway.
std::string_view stem_of(std::string_view name) {
  constexpr std::size_t kCounterLength = 3;
  return name.substr(0, name.size() - std::min(name.size(), kCounterLength));
}

}  // namespace

void NameIndex::add(const engine::Record& record) {
  if (record.name.empty()) return;
  const bool is_in_sequence = stem_of(record.name) == last_stem_;
  last_stem_ = stem_of(record.name);
  has_changed_ |= !is_in_sequence;
  database_.run(is_in_sequence ? "INSERT OR IGNORE INTO names VALUES (?, ?, ?)"
                               : "INSERT OR REPLACE INTO name_changes VALUES (?, ?, ?, 1)",
                record.name, record.user, record.serial);
}

void NameIndex::remove(engine::Serial serial) {
  has_changed_ = true;
  database_.run(
      "INSERT OR REPLACE INTO name_changes "
      "SELECT name, user, serial, 0 FROM finished WHERE serial = ? AND name IS NOT NULL",
      serial);
}

void NameIndex::restore(const engine::Record& record) {
  database_.run("DELETE FROM name_changes WHERE name = ? AND user = ? AND serial = ?", record.name,
                record.user, record.serial);
}

void NameIndex::settle() {
  if (!has_changed_) return;
  has_changed_ = false;
  // Some more than it must, so that small commits seldom do this.
  const std::int64_t slack = most_changes_ / 32;
  for (std::int64_t count = 0;
       (count = database_.number("SELECT count(*) FROM name_changes")) > most_changes_;) {
    move_next(count - most_changes_ + slack);
  }
}

// The range goes round, so that each move finds the names that have gathered the longest.
void NameIndex::move_next(std::int64_t count) {
  const std::string after = std::exchange(moved_until_, {});
  if (Query last = database_.query("SELECT max(name) FROM (SELECT name FROM name_changes WHERE "
                                   "name > ? ORDER BY name LIMIT ?)",
                                   after, count);
      last.step()) {
    moved_until_ = last.text(0);
  }
  for (const char* sql :
       {"INSERT OR IGNORE INTO names SELECT name, user, serial FROM name_changes "
        "WHERE name > ? AND name <= ? AND present",
        "DELETE FROM names WHERE (name, user, serial) IN (SELECT name, user, serial "
        "FROM name_changes WHERE name > ? AND name <= ? AND NOT present)",
        "DELETE FROM name_changes WHERE name > ? AND name <= ?"}) {
    database_.run(sql, after, moved_until_);
  }
}

}  // namespace jobmill::store
