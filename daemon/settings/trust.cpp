#include "settings/trust.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "base/error.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"
#include "protocol/users.hpp"
#include "settings/sandbox.hpp"

namespace jobmill::settings {
namespace {

[[noreturn]] void refuse_unreadable(const std::string& path) {
  throw Error(fmt::format("cannot read {}: {}", path, std::strerror(errno)));
}

struct stat status_of(const std::string& path, int (*call)(const char*, struct stat*) = ::stat) {
  struct stat status{};
  if (call(path.c_str(), &status) != 0) refuse_unreadable(path);
  return status;
}

bool mode_lets_others_write(const struct stat& status) {
  if ((status.st_mode & S_IWOTH) != 0) return true;
  return (status.st_mode & S_IWGRP) != 0 &&
         !protocol::is_private_group(status.st_gid, status.st_uid);
}

// A line of mountinfo has the device third, and ends with the options of the file system itself.
bool whole_device_is_read_only(dev_t device) {
  const std::string name = fmt::format("{}:{}", major(device), minor(device));
  const std::string mounts = read_file("/proc/self/mountinfo").value_or("");
  return std::ranges::any_of(split(mounts, '\n'), [&name](std::string_view line) {
    const auto fields = split(line, ' ');
    return fields.size() > 2 && fields[2] == name && split(fields.back(), ',').front() == "ro";
  });
}

// The sandbox shows every folder as read-only to us alone, so there the mount proves nothing.
bool is_read_only(const struct stat& status, const std::string& path) {
  struct statvfs mount{};
  if (::statvfs(path.c_str(), &mount) != 0 || (mount.f_flag & ST_RDONLY) == 0) return false;
  return !is_sandboxed() || whole_device_is_read_only(status.st_dev);
}

}  // namespace

Trust::Trust() : users_{0, ::geteuid()} {
  struct stat program{};
  if (::stat(runner_program_path().c_str(), &program) == 0) add(program.st_uid);
}

std::string Trust::read(const std::string& path) const {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) refuse_unreadable(path);
  if (S_ISCHR(status.st_mode)) {
    check_owner(status, path);  // anyone may write to /dev/null, to no effect
  } else {
    check_writers(status, path);
  }
  check_place(path);
  std::error_code has_no_name;  // as with the pipe of a shell's <(...)
  const std::string target = std::filesystem::canonical(path, has_no_name);
  if (!has_no_name) check_place(target);

  auto content = read_all(file.get());
  if (!content) refuse_unreadable(path);
  return std::move(*content);
}

void Trust::check_folder(const std::string& path) const { check_writers(status_of(path), path); }

void Trust::check_owner(const struct stat& status, const std::string& path) const {
  if (std::ranges::contains(users_, status.st_uid)) return;
  throw Error(fmt::format("another user owns {} and can write to it; chown it", path));
}

void Trust::check_writers(const struct stat& status, const std::string& path) const {
  check_owner(status, path);
  if (mode_lets_others_write(status) && !is_read_only(status, path)) {
    throw Error(fmt::format("other users can write to {}; chmod go-w it", path));
  }
}

// In a sticky folder such as /tmp, only its owner can replace an entry.
void Trust::check_place(const std::string& path) const {
  const std::string folder = std::filesystem::absolute(path).parent_path();
  const struct stat status = status_of(folder);
  if ((status.st_mode & S_ISVTX) != 0) {
    check_owner(status, folder);
    check_owner(status_of(path, ::lstat), path);
  } else {
    check_writers(status, folder);
  }
}

}  // namespace jobmill::settings
