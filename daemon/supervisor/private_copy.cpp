#include "supervisor/private_copy.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/units.hpp"

namespace jobmill::supervisor {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSharedMemory = "/dev/shm";
constexpr const char* kFolderStart = "jobmill-plugin-";

// Other programs need it too, and a container has only this much.
constexpr std::size_t kRoomToLeave = 64 * kMiB;

Descriptor open_folder(const fs::path& path) {
  return Descriptor(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

bool is_ours_and_there(const Descriptor& folder) {
  struct stat status{};
  return ::fstat(folder.get(), &status) == 0 && status.st_uid == ::geteuid() && status.st_nlink > 0;
}

// A `noexec` mount or a security module may forbid it.
bool can_be_executed(const Descriptor& file) {
  void* const page = ::mmap(nullptr, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, file.get(), 0);
  return page != MAP_FAILED && ::munmap(page, 1) == 0;
}

}  // namespace

void PrivateCopy::remove_leftovers() {
  std::error_code error;
  for (fs::directory_iterator each(kSharedMemory, error); each != end(each);
       each.increment(error)) {
    if (!each->path().filename().string().starts_with(kFolderStart)) continue;
    const Descriptor folder = open_folder(each->path());
    if (!is_ours_and_there(folder) || ::flock(folder.get(), LOCK_EX | LOCK_NB) != 0) continue;
    fs::remove_all(each->path(), error);
  }
}

PrivateCopy::PrivateCopy(const std::string& name, std::string_view content, bool is_library) {
  if (is_library && write_file(name, content)) return;
  remove_folder();
  constexpr std::size_t kLongestName = 100;
  file_.reset(
      ::memfd_create(name.substr(0, kLongestName).c_str(), MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file_ || !write_all(file_.get(), content) ||
      ::fcntl(file_.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW) != 0) {
    throw_errno("cannot copy it");
  }
}

// Until it is locked, a daemon that is starting may take it for a leftover.
bool PrivateCopy::make_folder() {
  constexpr int kTries = 3;
  for (int tries = 0; tries < kTries; ++tries) {
    std::string folder = fs::path(kSharedMemory) / (kFolderStart + std::string("XXXXXX"));
    if (::mkdtemp(folder.data()) == nullptr) return false;
    lock_ = open_folder(folder);
    if (::flock(lock_.get(), LOCK_EX | LOCK_NB) == 0 && is_ours_and_there(lock_)) {
      folder_ = folder;
      return true;
    }
    ::rmdir(folder.c_str());
  }
  return false;
}

bool PrivateCopy::write_file(const std::string& name, std::string_view content) {
  std::error_code error;
  const std::uintmax_t room = fs::space(kSharedMemory, error).available;
  if (error || room < content.size() + kRoomToLeave || !make_folder()) return false;
  const Descriptor written(
      ::openat(lock_.get(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR));
  if (!written || !write_all(written.get(), content)) return false;
  file_.reset(::openat(lock_.get(), name.c_str(), O_RDONLY | O_CLOEXEC));
  return file_ && can_be_executed(file_);
}

void PrivateCopy::remove_folder() {
  std::error_code is_left_for_next_start;
  if (!folder_.empty()) fs::remove_all(folder_, is_left_for_next_start);
  folder_.clear();
  lock_.reset();
}

}  // namespace jobmill::supervisor
