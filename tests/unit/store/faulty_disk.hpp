// An SQLite VFS in memory that knows which writes were synced, and can fail the Nth operation.
// A write that fails gets half way.
#pragma once

#include <sqlite3.h>

#include <cstring>
#include <map>
#include <random>
#include <string>
#include <utility>
#include <vector>

namespace jobmill::store {

class FaultyDisk {
 public:
  static constexpr const char* kName = "faulty";

  FaultyDisk() : vfs_(*sqlite3_vfs_find(nullptr)) {
    vfs_.zName = kName;
    vfs_.szOsFile = sizeof(Handle);
    vfs_.pAppData = this;
    vfs_.xOpen = open;
    vfs_.xDelete = [](sqlite3_vfs* vfs, const char* name, int) {
      if (of(vfs).frozen) return SQLITE_IOERR_DELETE;
      of(vfs).files_[name] = {};
      return SQLITE_OK;
    };
    vfs_.xAccess = [](sqlite3_vfs* vfs, const char* name, int, int* exists) {
      *exists = static_cast<int>(!of(vfs).files_[name].cached.empty());
      return SQLITE_OK;
    };
    sqlite3_vfs_register(&vfs_, 0);
  }
  FaultyDisk(const FaultyDisk&) = delete;
  FaultyDisk& operator=(const FaultyDisk&) = delete;
  ~FaultyDisk() { sqlite3_vfs_unregister(&vfs_); }

  // Each sector of each write since a file's last sync is kept with the given chance.
  void lose_power(std::mt19937& random, double chance_to_keep) {
    for (auto& [name, file] : files_) {
      for (const auto& [offset, bytes] : std::exchange(file.unsynced, {})) {
        if (std::bernoulli_distribution(chance_to_keep)(random)) put(file.synced, offset, bytes);
      }
      file.cached = file.synced;
    }
  }

  void put_file(const std::string& name, const std::string& content) {
    files_[name] = {content, content};
  }
  const std::string& content(const std::string& name) { return files_[name].cached; }
  void remove(const std::string& name) { files_[name] = {}; }

  long operations = 0;         // writes and syncs so far
  long fail_from = -1;         // the first to fail
  long failures = 1;           // how many fail from there
  bool spares_writes = false;  // only syncs count and fail
  bool frozen = false;         // as if the process were dead

 private:
  static constexpr int kSector = 4096;

  struct File {
    std::string cached;
    std::string synced;
    std::vector<std::pair<std::size_t, std::string>> unsynced;
  };

  struct Handle {
    sqlite3_file base;
    FaultyDisk* disk;
    File* file;
  };

  static FaultyDisk& of(sqlite3_vfs* vfs) { return *static_cast<FaultyDisk*>(vfs->pAppData); }
  static Handle& of(sqlite3_file* file) { return *reinterpret_cast<Handle*>(file); }

  static void put(std::string& content, std::size_t offset, const std::string& bytes) {
    content.resize(std::max(content.size(), offset + bytes.size()));
    content.replace(offset, bytes.size(), bytes);
  }

  bool fails() {
    const long number = operations++;
    return frozen || (fail_from >= 0 && number >= fail_from && number - fail_from < failures);
  }

  static int read(sqlite3_file* handle, void* target, int count, sqlite3_int64 offset) {
    const std::string& content = of(handle).file->cached;
    std::memset(target, 0, count);
    const auto copied = content.copy(static_cast<char*>(target), count,
                                     std::min<std::size_t>(offset, content.size()));
    return std::cmp_equal(copied, count) ? SQLITE_OK : SQLITE_IOERR_SHORT_READ;
  }

  static int write(sqlite3_file* handle, const void* source, int count, sqlite3_int64 offset) {
    FaultyDisk& disk = *of(handle).disk;
    if (disk.frozen) return SQLITE_FULL;
    const bool fails = !disk.spares_writes && disk.fails();
    File& file = *of(handle).file;
    const std::string bytes(static_cast<const char*>(source), fails ? count / 2 : count);
    put(file.cached, offset, bytes);
    for (std::size_t done = 0; done < bytes.size();) {
      const std::size_t in_sector = kSector - (offset + done) % kSector;
      file.unsynced.emplace_back(offset + done, bytes.substr(done, in_sector));
      done += in_sector;
    }
    return fails ? SQLITE_FULL : SQLITE_OK;
  }

  static int truncate(sqlite3_file* handle, sqlite3_int64 size) {
    if (of(handle).disk->frozen) return SQLITE_IOERR_TRUNCATE;
    of(handle).file->cached.resize(size);
    return SQLITE_OK;
  }

  static int sync(sqlite3_file* handle, int /*flags*/) {
    if (of(handle).disk->fails()) return SQLITE_IOERR_FSYNC;
    File& file = *of(handle).file;
    file.synced = file.cached;
    file.unsynced.clear();
    return SQLITE_OK;
  }

  static int open(sqlite3_vfs* vfs, const char* name, sqlite3_file* handle, int flags,
                  int* flags_out) {
    static const sqlite3_io_methods kMethods{
        1,
        [](sqlite3_file*) { return SQLITE_OK; },
        read,
        write,
        truncate,
        sync,
        [](sqlite3_file* file, sqlite3_int64* size) {
          *size = static_cast<sqlite3_int64>(of(file).file->cached.size());
          return SQLITE_OK;
        },
        [](sqlite3_file*, int) { return SQLITE_OK; },
        [](sqlite3_file*, int) { return SQLITE_OK; },
        [](sqlite3_file*, int* reserved) { return *reserved = 0; },
        [](sqlite3_file*, int, void*) { return SQLITE_NOTFOUND; },
        [](sqlite3_file*) { return kSector; },
        [](sqlite3_file*) { return SQLITE_IOCAP_POWERSAFE_OVERWRITE; }};
    of(handle) = {{&kMethods}, &of(vfs), &of(vfs).files_[name]};
    if (flags_out != nullptr) *flags_out = flags;
    return SQLITE_OK;
  }

  sqlite3_vfs vfs_;
  std::map<std::string, File> files_;
};

}  // namespace jobmill::store
