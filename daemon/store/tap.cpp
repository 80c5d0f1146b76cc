#include "store/tap.hpp"

#include "base/invariant.hpp"
#include "store/log_file.hpp"

namespace jobmill::store {
namespace {

// SQLite allocates this, with room behind it for the file of the VFS underneath.
struct TappedFile {
  sqlite3_file base;
  GatheredFile* layer;  // a Tap or a LogFile
};

GatheredFile& layer_in(sqlite3_file* file) { return *reinterpret_cast<TappedFile*>(file)->layer; }

template <auto kMethod, typename... Values>
int pass_to_file(sqlite3_file* file, Values... values) {
  sqlite3_file* under = layer_in(file).under();
  return (under->pMethods->*kMethod)(under, values...);
}

template <auto kMethod, typename... Values>
int pass_to_layer(sqlite3_file* file, Values... values) {
  return (layer_in(file).*kMethod)(values...);
}

template <auto kMethod, typename... Values>
int pass_to_vfs(sqlite3_vfs* vfs, Values... values) {
  auto* under = static_cast<sqlite3_vfs*>(vfs->pAppData);
  return (under->*kMethod)(under, values...);
}

int close_tapped(sqlite3_file* file) {
  const std::unique_ptr<GatheredFile> layer(&layer_in(file));
  return layer->close();
}

const sqlite3_io_methods kTappedMethods{
    .iVersion = 1,
    .xClose = close_tapped,
    .xRead = pass_to_layer<&GatheredFile::read>,
    .xWrite = pass_to_layer<&GatheredFile::write>,
    .xTruncate = pass_to_layer<&GatheredFile::truncate>,
    .xSync = pass_to_layer<&GatheredFile::sync>,
    .xFileSize = pass_to_layer<&GatheredFile::size>,
    .xLock = pass_to_file<&sqlite3_io_methods::xLock>,
    .xUnlock = pass_to_file<&sqlite3_io_methods::xUnlock>,
    .xCheckReservedLock = pass_to_file<&sqlite3_io_methods::xCheckReservedLock>,
    .xFileControl = pass_to_file<&sqlite3_io_methods::xFileControl>,
    .xSectorSize = pass_to_file<&sqlite3_io_methods::xSectorSize>,
    .xDeviceCharacteristics = pass_to_file<&sqlite3_io_methods::xDeviceCharacteristics>};

int open_tapped(sqlite3_vfs* vfs, const char* name, sqlite3_file* file, int flags, int* flags_out) {
  constexpr auto kOpen = &sqlite3_vfs::xOpen;
  if ((flags & (SQLITE_OPEN_MAIN_DB | SQLITE_OPEN_WAL)) == 0) {
    return pass_to_vfs<kOpen>(vfs, name, file, flags, flags_out);
  }
  auto* tapped = reinterpret_cast<TappedFile*>(file);
  auto* under = reinterpret_cast<sqlite3_file*>(tapped + 1);
  const int status = pass_to_vfs<kOpen>(vfs, name, under, flags, flags_out);
  // SQLite closes a file that has methods, even if it could not be opened.
  *tapped = {};
  if (under->pMethods == nullptr) return status;
  tapped->base = {&kTappedMethods};
  if ((flags & SQLITE_OPEN_MAIN_DB) != 0) {
    tapped->layer = new Tap(under);
  } else {
    tapped->layer = new LogFile(under);
  }
  return status;
}

}  // namespace

Tap& Tap::of(Connection& database) {
  sqlite3_file* file = nullptr;
  sqlite3_file_control(database.handle(), "main", SQLITE_FCNTL_FILE_POINTER,
                       static_cast<void*>(&file));
  invariant(file != nullptr && file->pMethods == &kTappedMethods, "the store's file has a tap");
  return static_cast<Tap&>(layer_in(file));
}

std::string Tap::content(std::int64_t offset, std::int64_t count) {
  std::string bytes(count, '\0');
  const int status = read(bytes.data(), static_cast<int>(count), offset);
  if (status != SQLITE_OK) throw SqlError(status, sqlite3_errstr(status));
  return bytes;
}

std::size_t Tap::follower_count() {
  std::erase_if(followers_, [](const auto& follower) { return follower.expired(); });
  return followers_.size();
}

void Tap::set_checkpointing(bool is_checkpointing) {
  if (is_checkpointing_ == is_checkpointing) return;
  is_checkpointing_ = is_checkpointing;
  if (on_checkpoint_) on_checkpoint_();
}

int Tap::write(const void* bytes, int count, sqlite3_int64 offset) {
  set_checkpointing(true);
  for (const std::weak_ptr<Follower>& entry : followers_) {
    if (const auto follower = entry.lock()) follower->before_write(*this, offset, count);
  }
  return GatheredFile::write(bytes, count, offset);
}

// SQLite goes by the size in the file's header, and ignores what lies beyond.
int Tap::truncate(sqlite3_int64 size) {
  return follower_count() > 0 ? SQLITE_OK : GatheredFile::truncate(size);
}

// In WAL mode, SQLite syncs this file only once it has moved every frame of the log there.
int Tap::sync(int flags) {
  const int status = GatheredFile::sync(flags);
  if (status != SQLITE_OK) return status;
  ++syncs_;
  set_checkpointing(false);
  return status;
}

const char* TappedVfs::standard() {
  static const TappedVfs instance("tapped", nullptr);
  return instance.vfs_.zName;
}

TappedVfs::TappedVfs(const char* name, const char* under) {
  configure_sqlite();
  sqlite3_vfs* found = sqlite3_vfs_find(under);
  invariant(found != nullptr, "the VFS under a tap exists");
  vfs_ = {.iVersion = 1,
          .szOsFile = static_cast<int>(sizeof(TappedFile)) + found->szOsFile,
          .mxPathname = found->mxPathname,
          .zName = name,
          .pAppData = found,
          .xOpen = open_tapped,
          .xDelete = pass_to_vfs<&sqlite3_vfs::xDelete>,
          .xAccess = pass_to_vfs<&sqlite3_vfs::xAccess>,
          .xFullPathname = pass_to_vfs<&sqlite3_vfs::xFullPathname>,
          .xRandomness = pass_to_vfs<&sqlite3_vfs::xRandomness>,
          .xSleep = pass_to_vfs<&sqlite3_vfs::xSleep>,
          .xCurrentTime = pass_to_vfs<&sqlite3_vfs::xCurrentTime>,
          .xGetLastError = pass_to_vfs<&sqlite3_vfs::xGetLastError>};
  sqlite3_vfs_register(&vfs_, 0);
}

}  // namespace jobmill::store
