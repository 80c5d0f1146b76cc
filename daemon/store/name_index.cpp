#include "store/name_index.hpp"

namespace jobmill::store {

NameIndex::NameIndex(Connection& database) : database_(database) {
  for (Query rows = database_.query("SELECT name, user, serial FROM named"); rows.step();) {
    table_.add(rows.text(0), {static_cast<engine::UserId>(rows.integer(1)),
                              static_cast<engine::Serial>(rows.integer(2))});
  }
}

void NameIndex::note_inserted(const engine::Record& record) {
  leaving_.erase(record.serial);
  table_.add(record.name, {record.user, record.serial});
}

void NameIndex::remove(engine::Serial serial) {
  if (Query row = database_.query("SELECT name FROM named WHERE serial = ?", serial); row.step()) {
    leaving_[serial] = row.text(0);
  }
  database_.run("DELETE FROM named WHERE serial = ?", serial);
}

void NameIndex::note_committed() {
  for (const auto& [serial, name] : leaving_) table_.remove(name, serial);
  leaving_.clear();
}

}  // namespace jobmill::store
