// Opens the database, makes its tables, and refuses one that this release must not touch.
#pragma once

#include "store/migration.hpp"

namespace jobmill::store {

// The file is damaged, foreign, or from a newer release. It has not been changed.
class Unusable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The file cannot be read as a database. The message adds what the operator can do.
class Damaged : public Unusable {
 public:
  explicit Damaged(const std::string& found)
      : Unusable(found +
                 ". Run jobmilld with --restore FILE to go back to a backup, or with --accept-loss "
                 "(for a service, --accept-loss-only) to go on from an empty store. Both keep the "
                 "damaged files"),
        finding(found) {}

  std::string finding;
};

// There is no database yet, and the disk takes none.
class CannotCreate : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A new database is given the `identity`, and one of an older format is migrated. Throws one of the
// above.
std::unique_ptr<Connection> open_database(const std::string& file, const std::string& identity,
                                          const char* vfs, const OnProgress& on_progress = {});

// Throws as that would at first, but makes and migrates nothing.
void inspect_database(const std::string& file);

}  // namespace jobmill::store
