// What an operator can order for a store that no daemon has open. Both lock the folder, delete
// nothing of the old store, and give a sentence on what they did. They throw Unusable or
// std::system_error.
#pragma once

#include "base/descriptor.hpp"
#include "store/files.hpp"

namespace jobmill::store {

// A backup, or a copy of a database. It is read once from start to end, so it may be a pipe.
struct Source {
  explicit Source(std::string file);

  std::string name;
  Descriptor descriptor;
  bool has_log = false;  // beside it
};

// Whether all of a backup's structure is sound. It is a copy of pages, and so has any damage that
// the store had. Throws Unusable.
void check_backup(const std::string& file);

// After a crash at any point, the next start finds either the old store or the new one.
std::string restore(const Files& files, const Source& source);

// Makes a store that was refused for a loss or for damage one that starts. Any other stays as it
// is, and there is no sentence.
std::string accept_loss(const Files& files);

// For each start, with the folder locked: completes a restore that a crash cut short.
void finish_restore(const Files& files);

}  // namespace jobmill::store
