// Finds out whether a store has lost work that was acknowledged. This comes before SQLite opens the
// store for use, since that would make a missing database, delete the log of an empty one, and
// replay a log over whatever has the database's name. Nothing here changes or makes a file.
#pragma once

#include "store/files.hpp"
#include "store/schema.hpp"

namespace jobmill::store {

struct Loss {
  enum class Kind {
    kNoDatabase,  // it is missing, empty, or no store at all
    kDamaged,     // it cannot be read
    kBackup,      // a backup was copied in its place
    kReplaced,    // it is not the one that the log and the witness belong to
    kBehind,      // the last commits are missing
  };

  Kind kind;
  std::string finding;
};

class LostWork : public Unusable {
 public:
  using Unusable::Unusable;
};

// The folder must be locked. Both throw Unusable or std::system_error if they cannot look.
std::optional<Loss> find_loss(const Files& files);

// Throws LostWork or Damaged, with what the operator can do.
void refuse_loss(const Files& files);

}  // namespace jobmill::store
