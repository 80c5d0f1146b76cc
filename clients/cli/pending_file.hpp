// A file of mode 0600 that takes its name only once it is whole and on disk.
#pragma once

#include <cstdint>
#include <string>

#include "base/descriptor.hpp"

namespace jobmill::cli {

// All methods throw std::system_error.
class PendingFile {
 public:
  explicit PendingFile(std::string name);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();  // removes it, unless it was kept

  void write(std::int64_t offset, std::string_view bytes);
  const std::string& temporary_name() const { return temporary_name_; }
  void keep();

 private:
  void sync();

  const std::string name_;
  std::string temporary_name_;  // empty once it is kept
  Descriptor file_;
  std::size_t unsynced_bytes_ = 0;
};

}  // namespace jobmill::cli
