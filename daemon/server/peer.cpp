#include "server/peer.hpp"

#include <sys/socket.h>

#include "base/descriptor.hpp"

namespace jobmill::server {
namespace {

std::vector<gid_t> supplementary_groups(int socket) {
  socklen_t bytes = 0;
  ::getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, nullptr, &bytes);  // gives the size
  std::vector<gid_t> groups(bytes / sizeof(gid_t));
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &bytes) != 0) groups.clear();
  return groups;
}

}  // namespace

Peer peer_of(int socket) {
  ucred credentials{};
  socklen_t size = sizeof credentials;
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0) {
    throw_errno("cannot tell who connected");
  }
  Peer peer{credentials.uid, supplementary_groups(socket)};
  peer.groups.push_back(credentials.gid);
  return peer;
}

}  // namespace jobmill::server
