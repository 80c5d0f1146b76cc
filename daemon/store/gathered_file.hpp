// SQLite writes one page at a time, and in the log each page's header apart. This joins the writes
// that follow each other in a file, which saves most of their system calls. A failure may show as
// late as the next sync. That is safe only with exclusive locking and `synchronous = FULL`, where
// each commit and each checkpoint ends in one.
#pragma once

#include <sqlite3.h>

#include "base/byte_buffer.hpp"

namespace jobmill::store {

// The methods are those of sqlite3_io_methods, and give its codes.
class GatheredFile {
 public:
  explicit GatheredFile(sqlite3_file* under) : under_(under) {}
  GatheredFile(const GatheredFile&) = delete;
  GatheredFile& operator=(const GatheredFile&) = delete;
  virtual ~GatheredFile() = default;

  sqlite3_file* under() const { return under_; }

  virtual int write(const void* bytes, int count, sqlite3_int64 offset);
  virtual int truncate(sqlite3_int64 size);
  virtual int sync(int flags);
  int read(void* bytes, int count, sqlite3_int64 offset);
  int size(sqlite3_int64* bytes);
  int close();

 private:
  int flush();

  sqlite3_file* const under_;
  ByteBuffer gathered_;
  sqlite3_int64 offset_ = 0;    // of what is gathered
  int unreported_ = SQLITE_OK;  // a failure to write that only a reader has heard of
};

}  // namespace jobmill::store
