// Who is on the other end of a connection, by the kernel's word.
#pragma once

#include <sys/types.h>

#include <vector>

namespace jobmill::server {

struct Peer {
  uid_t user = 0;
  std::vector<gid_t> groups;
};

// Throws std::system_error.
Peer peer_of(int socket);

}  // namespace jobmill::server
