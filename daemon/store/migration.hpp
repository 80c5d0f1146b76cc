// Brings a database from format 1 to format 2, in place. Each step is one small transaction that
// notes how far it has come, so it needs little room, and goes on after a crash or a full disk.
#pragma once

#include "store/sqlite.hpp"

namespace jobmill::store {

// Gets a sentence, at the start, about once a second and at the end.
using OnProgress = std::function<void(const std::string&)>;

// Both throw SqlError. The second does nothing unless a migration is under way.
void begin_migration(Connection& database, const char* new_tables);
void finish_migration(Connection& database, const std::string& file, const OnProgress& on_progress);

}  // namespace jobmill::store
