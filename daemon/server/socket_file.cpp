#include "server/socket_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <filesystem>

#include "base/paths.hpp"
#include "base/text.hpp"

namespace jobmill::server {
namespace {

constexpr int kLockTries = 20;
constexpr int kMicrosecondsBetweenTries = 1000;

// Calls connect() or bind() on a new socket, which is left closed if that fails.
Descriptor open_socket(const std::string& path, int (*call)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{AF_UNIX};
  if (path.size() >= sizeof address.sun_path) {
    throw std::runtime_error("the socket's path is longer than 107 bytes: " + path);
  }
  path.copy(address.sun_path, path.size());
  Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) {
    return socket;
  }
  return {};
}

// Locked, so that two daemons that start together cannot both find the name stale.
Descriptor lock_socket_folder(const std::string& path) {
  const std::filesystem::path folder = std::filesystem::absolute(path).parent_path();
  if (std::filesystem::create_directories(folder)) ::chmod(folder.c_str(), 0755);
  struct stat status{};
  if (path == own_socket_path() && ::lstat(folder.c_str(), &status) == 0 &&
      status.st_uid != ::geteuid() && ::geteuid() != 0) {
    throw std::runtime_error("another user owns " + folder.string() +
                             "; choose a socket with --socket");
  }
  Descriptor lock(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // The folder may also be the state folder, or anyone's, so the wait is short.
  for (int tries = 0; tries < kLockTries && ::flock(lock.get(), LOCK_EX | LOCK_NB) != 0; ++tries) {
    ::usleep(kMicrosecondsBetweenTries);
  }
  return lock;
}

gid_t group_of(const settings::Socket& socket) {
  if (socket.group_id) return *socket.group_id;
  throw std::runtime_error("socket.group: there is no group " + quoted_name(socket.group));
}

}  // namespace

void check_socket_is_free(const std::string& path) {
  if (open_socket(path, ::connect) || errno == EAGAIN) {
    throw std::runtime_error("another jobmilld is already running on " + path);
  }
  if (errno == EACCES) throw_errno("cannot use the socket " + path);
  struct stat status{};
  if (::lstat(path.c_str(), &status) == 0 && !S_ISSOCK(status.st_mode)) {
    throw std::runtime_error(path + " exists and is not a socket; choose another path");
  }
}

Descriptor listen_on(const settings::Socket& socket) {
  const Descriptor lock = lock_socket_folder(socket.path);
  check_socket_is_free(socket.path);
  ::unlink(socket.path.c_str());
  Descriptor listener = open_socket(socket.path, ::bind);
  if (!listener) throw_errno("cannot make the socket " + socket.path);
  set_socket_access(socket);  // nobody can connect before listen()
  if (::listen(listener.get(), SOMAXCONN) != 0) throw_errno("cannot listen on " + socket.path);
  return listener;
}

std::optional<ino_t> identify_socket(const std::string& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0 ? std::optional(status.st_ino) : std::nullopt;
}

void check_group_is_ours(const settings::Socket& socket) {
  if (socket.group.empty()) return;
  const gid_t group = group_of(socket);
  if (::geteuid() == 0 || ::getegid() == group || ::group_member(group) != 0) return;
  throw std::runtime_error("socket.group: the daemon is not in " + quoted_name(socket.group));
}

void set_socket_access(const settings::Socket& socket) {
  if (!socket.group.empty() && ::chown(socket.path.c_str(), -1, group_of(socket)) != 0) {
    throw_errno("socket.group: cannot give the socket to " + socket.group);
  }
  if (::chmod(socket.path.c_str(), socket.mode) != 0) {
    throw_errno("cannot set the mode of " + socket.path);
  }
}

}  // namespace jobmill::server
