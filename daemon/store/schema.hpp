// Opens the database, makes its tables, and refuses one that this release must not touch.
#pragma once

#include "store/migration.hpp"

namespace jobmill::store {

// The file is damaged, foreign, or from a newer release. It has not been changed.
class Unusable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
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

}  // namespace jobmill::store
