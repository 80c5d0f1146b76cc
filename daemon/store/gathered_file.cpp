#include "store/gathered_file.hpp"

#include "base/units.hpp"

namespace jobmill::store {
namespace {

// SQLite's largest page is this long, so any VFS takes it at once.
constexpr std::size_t kLongestWrite = 64 * kKiB;

}  // namespace

int GatheredFile::write(const void* bytes, int count, sqlite3_int64 offset) {
  const bool follows = offset == offset_ + std::ssize(gathered_);
  if (!follows || gathered_.size() + count > kLongestWrite) flush();
  if (unreported_ != SQLITE_OK) return std::exchange(unreported_, SQLITE_OK);
  if (gathered_.empty()) offset_ = offset;
  gathered_.append(std::string_view(static_cast<const char*>(bytes), count));
  return SQLITE_OK;
}

int GatheredFile::sync(int flags) {
  flush();
  if (unreported_ != SQLITE_OK) return std::exchange(unreported_, SQLITE_OK);
  return under_->pMethods->xSync(under_, flags);
}

int GatheredFile::truncate(sqlite3_int64 size) {
  flush();
  if (unreported_ != SQLITE_OK) return std::exchange(unreported_, SQLITE_OK);
  return under_->pMethods->xTruncate(under_, size);
}

int GatheredFile::read(void* bytes, int count, sqlite3_int64 offset) {
  const int status = flush();
  return status != SQLITE_OK ? status : under_->pMethods->xRead(under_, bytes, count, offset);
}

int GatheredFile::size(sqlite3_int64* bytes) {
  const int status = flush();
  return status != SQLITE_OK ? status : under_->pMethods->xFileSize(under_, bytes);
}

int GatheredFile::close() {
  flush();
  return under_->pMethods->xClose(under_);
}

// SQLite might pass over a failure to read, so it is kept for the next call that changes the file.
int GatheredFile::flush() {
  if (gathered_.empty()) return SQLITE_OK;
  const int count = static_cast<int>(gathered_.size());
  const int status = under_->pMethods->xWrite(under_, gathered_.data(), count, offset_);
  gathered_.clear();
  if (status != SQLITE_OK) unreported_ = status;
  return status;
}

}  // namespace jobmill::store
