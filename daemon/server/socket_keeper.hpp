// Keeps the daemon reachable under its socket's name. If that is removed, as by a cleaner of /tmp
// or at a logout, it listens there again as soon as it can.
#pragma once

#include <sys/stat.h>

#include "io/folder_events.hpp"
#include "settings/settings.hpp"

namespace jobmill::server {

class SocketKeeper {
 public:
  using OnListener = std::function<void(Descriptor)>;

  SocketKeeper(io::Loop& loop, OnListener on_listener);
  ~SocketKeeper() { release(); }

  // One of these starts it. They throw std::runtime_error.
  void open(const settings::Socket& socket);
  void adopt(Descriptor from_systemd);
  void resume(Descriptor from_before_restart, const settings::Socket& socket);

  // For a reload. Throws std::runtime_error.
  void set_access(const settings::Socket& socket);

  const std::string& path() const { return socket_.path; }

  // Whether systemd holds the socket too, and so keeps new clients for the next daemon.
  bool is_systemds() const { return is_systemds_; }

  // Stops keeping it, and removes the name if we made it and it is still ours.
  void release();
  // Stops keeping it, and leaves the name for the next program.
  void hand_over() { inode_.reset(); }

 private:
  void take(Descriptor listener);
  bool has_name() const;
  void check();

  const OnListener on_listener_;
  io::FolderEvents events_;
  io::Timer retry_;
  settings::Socket socket_;
  std::optional<ino_t> inode_;  // which no other file gets while the socket is open
  bool is_systemds_ = false;
  bool systemd_sets_access_ = false;
  std::string last_error_;
};

}  // namespace jobmill::server
