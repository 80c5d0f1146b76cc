#include "server/socket_keeper.hpp"

#include <sys/inotify.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "io/log.hpp"
#include "server/socket_file.hpp"

namespace jobmill::server {
namespace {

// Long enough for an `rm -r` to get to the folder as well.
constexpr Duration kAfterRemoval = std::chrono::milliseconds(250);
constexpr Duration kBetweenTries = std::chrono::seconds(1);

std::string name_of_socket(const Descriptor& listener) {
  sockaddr_un address{};
  socklen_t size = sizeof address - 1;  // leaves the path its NUL
  ::getsockname(listener.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return address.sun_path;
}

}  // namespace

SocketKeeper::SocketKeeper(io::Loop& loop, OnListener on_listener)
    : on_listener_(std::move(on_listener)),
      events_(loop, kAfterRemoval, [this] { check(); }),
      retry_(loop, [this] { check(); }) {}

void SocketKeeper::open(const settings::Socket& socket) {
  socket_ = socket;
  take(listen_on(socket_));
}

void SocketKeeper::adopt(Descriptor from_systemd) {
  socket_ = {name_of_socket(from_systemd)};
  if (struct stat status{}; ::stat(socket_.path.c_str(), &status) == 0) {
    socket_.mode = status.st_mode & ACCESSPERMS;
    socket_.group = std::to_string(status.st_gid);
  }
  is_systemds_ = systemd_sets_access_ = true;
  take(std::move(from_systemd));
}

void SocketKeeper::resume(Descriptor from_before_restart, const settings::Socket& socket) {
  if (name_of_socket(from_before_restart) != socket.path || !identify_socket(socket.path)) {
    from_before_restart.reset();
    open(socket);
    return;
  }
  socket_ = socket;
  set_socket_access(socket_);
  take(std::move(from_before_restart));
}

void SocketKeeper::set_access(const settings::Socket& socket) {
  if (systemd_sets_access_) return;
  if (has_name()) set_socket_access(socket);
  socket_ = socket;
}

void SocketKeeper::release() {
  if (!is_systemds_ && has_name()) ::unlink(socket_.path.c_str());
  inode_.reset();
}

void SocketKeeper::take(Descriptor listener) {
  inode_ = identify_socket(socket_.path);
  on_listener_(std::move(listener));
  if (!inode_) return;  // systemd's may have no name that we can see
  events_.renew([this] {
    events_.watch_moves_on_way_to(socket_.path);
    events_.watch(socket_.path, IN_ATTRIB | IN_MOVE_SELF);  // a removal changes its count of links
  });
  retry_.start(kAfterRemoval);  // for one that came before the watch
}

bool SocketKeeper::has_name() const { return inode_ && inode_ == identify_socket(socket_.path); }

void SocketKeeper::check() {
  if (!inode_) return;
  if (has_name()) {
    if (!events_.sees_all()) retry_.start(kBetweenTries);
    return;
  }
  try {
    take(listen_on(socket_));
    is_systemds_ = false;
    last_error_.clear();
    log::warn("the socket {} was removed; listening there again", socket_.path);
  } catch (const std::runtime_error& error) {
    if (last_error_ != error.what()) {
      last_error_ = error.what();
      log::error("the socket {} is gone, and new clients cannot connect: {}{}", socket_.path,
                 last_error_, is_systemds_ ? "; restart jobmill.socket" : "");
    }
    retry_.start(kBetweenTries);
  }
}

}  // namespace jobmill::server
