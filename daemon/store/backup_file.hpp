// A backup is an image of the database, which any SQLite can read, and a seal behind it. Its header
// has an application id of its own, so that no daemon takes it for a store. The seal has a
// checksum, since SQLite's own checks do not look inside arguments and values.
#pragma once

#include <cstdint>
#include <string>

namespace jobmill::store {

enum class FileKind { kStore, kBackup, kOther };

// By the header. It opens the file, so SQLite must not have it open. Throws std::system_error.
FileKind kind_of(const std::string& file);

// Turns the start of a database into that of a backup.
void mark_as_backup(std::string& first_page);

class Seal {
 public:
  // Takes each part of the image once, in any order. Parts are whole sectors of 512 bytes.
  void add(std::int64_t offset, std::string_view bytes);

  std::string text() const;

 private:
  std::uint64_t sum_ = 0;
};

// Turns a backup into a database, in place. False, with nothing changed, if the seal does not
// match.
bool unseal(const std::string& file);

}  // namespace jobmill::store
