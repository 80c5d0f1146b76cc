#include "store/folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <filesystem>

#include "store/schema.hpp"

namespace jobmill::store {
namespace {

// Each parent is synced, so that the folder's own name survives a power loss.
// NOLINTNEXTLINE(misc-no-recursion)
void make_folder(const std::filesystem::path& folder) {
  if (::access(folder.c_str(), F_OK) == 0) return;
  make_folder(folder.parent_path());
  const auto refuse = [&folder] {
    throw_errno("name a state folder with --state-dir, since this user cannot make " +
                folder.string());
  };
  if (::mkdir(folder.c_str(), ACCESSPERMS) != 0 && errno != EEXIST) refuse();
  const Descriptor parent(::open(folder.parent_path().c_str(), O_RDONLY | O_CLOEXEC));
  if (parent && ::fsync(parent.get()) != 0 && errno != EINVAL) refuse();
}

// As Kubernetes hands over a volume with fsGroup. An emptyDir is then also open to others, of whom
// a pod has none, and its setgid bit tells it from a folder that is simply public.
bool is_given_through_group(const struct stat& folder) {
  const bool is_our_group = folder.st_gid == ::getegid() || ::group_member(folder.st_gid) != 0;
  const bool is_public = (folder.st_mode & (S_IWOTH | S_ISGID)) == S_IWOTH;
  return folder.st_uid == 0 && is_our_group && (folder.st_mode & S_IRWXG) == S_IRWXG && !is_public;
}

void protect_file(const std::string& file) {
  struct stat status{};
  if (::lstat(file.c_str(), &status) != 0) return;
  if (status.st_uid == ::geteuid()) {
    if (::chmod(file.c_str(), S_IRUSR | S_IWUSR) != 0) throw_errno("cannot protect " + file);
  } else if (status.st_uid != 0) {
    throw Unusable("another user owns " + file + "; chown it if its jobs are to run");
  }
}

}  // namespace

Descriptor lock_folder(const std::string& folder) {
  make_folder(std::filesystem::absolute(folder));
  Descriptor lock(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  struct stat status{};
  if (!lock || ::fstat(lock.get(), &status) != 0) {
    throw_errno("cannot open the state folder " + folder);
  }
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) throw_errno("cannot lock the state folder " + folder);
    throw Unusable("another jobmilld is already running with the state folder " + folder);
  }

  const bool is_own = status.st_uid == ::geteuid();
  if ((status.st_mode & S_ISVTX) != 0 || !(is_own || is_given_through_group(status))) {
    throw Unusable("the state folder " + folder +
                   " is not this user's own; choose another state_dir");
  }
  if (is_own && ::fchmod(lock.get(), S_IRWXU) != 0) {
    throw_errno("cannot protect the state folder " + folder);
  }
  return lock;
}

void protect_database(const std::string& file) {
  const Descriptor made(::open(file.c_str(), O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!made && errno != EEXIST) throw_errno("cannot make " + file);
  for (const char* ending : {"", "-wal", "-journal", "-witness"}) protect_file(file + ending);
}

}  // namespace jobmill::store
