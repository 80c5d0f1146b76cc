// The files that make up a store, and the few things done to them without SQLite.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/clock.hpp"

namespace jobmill::store {

struct Files {
  explicit Files(std::string state_folder)
      : folder(std::move(state_folder)),
        database(folder + "/jobs.db"),
        log(database + "-wal"),
        journal(database + "-journal"),
        witness(database + "-witness") {}

  std::string folder;
  std::string database;
  std::string log;
  std::string journal;  // there only while a database is being made
  std::string witness;
};

// The rest throw std::system_error.

// Nothing if there is no such file.
std::optional<std::int64_t> size_of(const std::string& file);

// Up to `count` bytes; fewer only at the file's end.
std::string read_at(int descriptor, std::int64_t offset, std::size_t count,
                    const std::string& name);
void write_at(int descriptor, std::int64_t offset, std::string_view bytes, const std::string& name);

// Copies what is left of `source` to a new file of mode 0600, and syncs that.
void copy_to_new_file(int source, const std::string& source_name, const std::string& target);

void sync_folder(const std::string& folder);

// A folder within the state folder, for files that are no longer the store's. Nothing deletes them.
class SetAside {
 public:
  SetAside(const Files& files, WallTime time);

  // These do nothing if the file is not there, and are on disk when they return.
  void move(const std::string& file);
  void copy(const std::string& file);
  void move_whole_store();

  const std::string& folder() const { return folder_; }

 private:
  std::string make_place_for(const std::string& file);

  const Files files_;
  const std::string folder_;
};

}  // namespace jobmill::store
