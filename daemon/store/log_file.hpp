// The write-ahead log. If its sync fails, the transaction is still whole in the file, and a restart
// would bring back jobs that were refused. So this spoils what was written since the last sync.
#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "store/gathered_file.hpp"

namespace jobmill::store {

class LogFile final : public GatheredFile {
 public:
  using GatheredFile::GatheredFile;

  int write(const void* bytes, int count, sqlite3_int64 offset) override {
    first_unsynced_ = std::min(first_unsynced_.value_or(offset), offset);
    return GatheredFile::write(bytes, count, offset);
  }

  int sync(int flags) override {
    const int status = GatheredFile::sync(flags);
    const std::optional<sqlite3_int64> start = std::exchange(first_unsynced_, std::nullopt);
    if (status == SQLITE_OK || !start) return status;
    // It is the header of a frame or of the log, and SQLite reads nothing beyond a bad one.
    constexpr std::array<char, 24> kNoHeader{};
    GatheredFile::write(kNoHeader.data(), kNoHeader.size(), *start);
    GatheredFile::sync(flags);
    return status;
  }

 private:
  std::optional<sqlite3_int64> first_unsynced_;
};

}  // namespace jobmill::store
