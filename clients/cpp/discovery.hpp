// Finds the daemon's socket and connects to it.
#pragma once

#include <string>

#include "base/descriptor.hpp"

namespace jobmill::client {

struct DaemonSocket {
  Descriptor descriptor;
  std::string path;
};

// An empty path means JOBMILL_SOCKET, or else the user's own daemon, or else the system's.
DaemonSocket connect_to_daemon(std::string path);

// The same search, given its two places. Anyone can make a socket in /tmp, so `own` counts only
// if this user listens on it.
DaemonSocket connect_to_own_or_system(const std::string& own, const std::string& system);

bool served_by_this_user(const Descriptor& socket);

}  // namespace jobmill::client
