#include "app/store_orders.hpp"

#include <grp.h>
#include <sys/stat.h>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "store/repair.hpp"

namespace jobmill::app {
namespace {

// So the new files are the daemon's, and nothing that it left in its folder can mislead root.
void become_owner_of(const std::string& state_dir) {
  struct stat folder{};
  if (::geteuid() != 0 || ::stat(state_dir.c_str(), &folder) != 0) return;
  if (folder.st_uid == 0) {
    if (folder.st_gid == 0 || (folder.st_mode & S_IRWXG) != S_IRWXG) return;
    throw Error("the state folder " + state_dir +
                " is given to the daemon through its group; run this as the daemon's user");
  }
  if (::setgroups(0, nullptr) != 0 || ::setgid(folder.st_gid) != 0 ||
      ::setuid(folder.st_uid) != 0) {
    throw_errno("cannot act as the owner of " + state_dir);
  }
}

}  // namespace

std::string restore_as_owner(const std::string& state_dir, const std::string& file) {
  // First, since the backup may be for root's eyes only.
  const store::Source source(file);
  become_owner_of(state_dir);
  return store::restore(store::Files(state_dir), source);
}

std::string accept_loss_as_owner(const std::string& state_dir) {
  become_owner_of(state_dir);
  const std::string report = store::accept_loss(store::Files(state_dir));
  return report.empty() ? "the store in " + state_dir + " lacks nothing" : report;
}

}  // namespace jobmill::app
