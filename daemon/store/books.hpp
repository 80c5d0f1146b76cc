// The database with all that is kept beside its rows. Whatever changes it goes through one of
// these.
#pragma once

#include "store/error_log.hpp"
#include "store/family_log.hpp"
#include "store/name_index.hpp"
#include "store/output_log.hpp"

namespace jobmill::store {

struct Books {
  explicit Books(Connection& connection) : database(connection) {}
  Books(const Books&) = delete;
  Books& operator=(const Books&) = delete;

  // Commits what `work` does, or rolls it back, in memory too, and throws.
  template <typename Work>
  void transaction(Work work) {
    if (usage_is_stale_) usage.reload();
    usage_is_stale_ = true;
    try {
      database.transaction([&] {
        work();
        families.write_counts();
        usage.write();
      });
    } catch (...) {
      names.note_rolled_back();
      output.forget_all();
      families.forget_counts();
      throw;
    }
    names.note_committed();
    usage_is_stale_ = false;
  }

  bool usage_is_stale() const { return usage_is_stale_; }

  Connection& database;
  NameIndex names{database};
  Usage usage{database};
  OutputLog output{database, usage};
  ErrorLog errors{database, usage};
  FamilyLog families{database};

 private:
  bool usage_is_stale_ = false;  // after a failure, when reading it again might fail too
};

}  // namespace jobmill::store
