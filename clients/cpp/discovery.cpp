#include "client/discovery.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <cstdlib>
#include <jobmill/connection.hpp>
#include <system_error>

#include "base/job_token.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"

namespace jobmill::client {
namespace {

// Empty, with errno set, on failure.
Descriptor try_connect(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) {
    errno = ENAMETOOLONG;
    return {};
  }
  path.copy(address.sun_path, path.size());
  Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!socket) return {};
  widen(socket.get());
  while (::connect(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
    if (errno != EINTR) return {};
  }
  return socket;
}

[[noreturn]] void fail_to_connect(const std::string& where, int error) {
  const char* mend = "start jobmilld, or name its socket with --socket or JOBMILL_SOCKET";
  if (error == EACCES || error == EPERM) {
    mend = "join the socket's group (usually jobmill) and log in again, or start your own jobmilld";
  } else if (error == ENAMETOOLONG) {
    mend = "a socket's path may have 107 bytes";
  }
  throw ConnectionError("cannot connect to " + printable(where) + ": " +
                        std::generic_category().message(error) + "; " + mend);
}

ucred listener_of(const Descriptor& socket) {
  ucred peer{.uid = static_cast<uid_t>(-1)};
  socklen_t size = sizeof peer;
  ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

}  // namespace

DaemonSocket connect_to_daemon(std::string path) {
  const char* named = std::getenv(kSocketName);
  if (path.empty() && named != nullptr) path = named;
  if (path.empty()) return connect_to_own_or_system(own_socket_path(), kSystemSocket);
  Descriptor socket = try_connect(path);
  if (!socket) fail_to_connect(path, errno);
  return {std::move(socket), std::move(path)};
}

DaemonSocket connect_to_own_or_system(const std::string& own, const std::string& system) {
  std::string tried;
  if (own != system) {
    Descriptor socket = try_connect(own);
    if (socket && listener_of(socket).uid == ::geteuid()) return {std::move(socket), own};
    tried = own + (socket ? " (another user's, so not trusted) or " : " or ");
  }
  Descriptor socket = try_connect(system);
  const int error = errno;
  if (!socket) fail_to_connect(error == EACCES ? system : tried + system, error);
  return {std::move(socket), system};
}

bool served_by_this_user(const Descriptor& socket) {
  const ucred peer = listener_of(socket);
  // Under socket activation the listener is systemd, whichever user the daemon runs as.
  const bool activated = peer.pid == 1 && read_file("/proc/1/comm") != "jobmilld\n";
  return peer.uid == ::geteuid() && !activated;
}

}  // namespace jobmill::client
