// The state folder. It holds jobs' arguments and environments, and whoever could change its files
// could have anything run, so they are this user's alone.
#pragma once

#include <string>

#include "base/descriptor.hpp"

namespace jobmill::store {

// Makes the folder if need be, and keeps other daemons out while the descriptor is open.
// Throws Unusable, or std::system_error.
Descriptor lock_folder(const std::string& folder);

// Before SQLite opens the database, which gives its log the same mode. Throws the same.
void protect_database(const std::string& file);

}  // namespace jobmill::store
