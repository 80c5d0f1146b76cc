#include "server/peer.hpp"

#include <sys/socket.h>

#include "base/descriptor.hpp"
#include "protocol/users.hpp"

namespace jobmill::server {
namespace {

std::vector<gid_t> supplementary_groups(int socket) {
  socklen_t bytes = 0;
  ::getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, nullptr, &bytes);  // gives the size
  std::vector<gid_t> groups(bytes / sizeof(gid_t));
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &bytes) != 0) groups.clear();
  return groups;
}

bool overlap(const std::vector<std::string>& left, const std::vector<std::string>& right) {
  return std::ranges::find_first_of(left, right) != left.end();
}

}  // namespace

Peer::Peer(int socket) {
  ucred credentials{};
  socklen_t size = sizeof credentials;
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0) {
    throw_errno("cannot tell who connected");
  }
  user_ = credentials.uid;
  is_operator_ = protocol::is_operator(user_);
  if (is_operator_) return;
  user_names_ = {protocol::user_name(user_), std::to_string(user_)};
  std::vector<gid_t> groups = supplementary_groups(socket);
  groups.push_back(credentials.gid);
  for (const gid_t group : groups) {
    group_names_.push_back(protocol::group_name(group));
    group_names_.push_back(std::to_string(group));
  }
}

bool Peer::may_run(const settings::Settings& settings, std::string_view task) const {
  if (is_operator_) return true;
  const auto found = settings.tasks.find(task);
  return found != settings.tasks.end() &&
         (overlap(found->second.users, user_names_) || overlap(found->second.groups, group_names_));
}

}  // namespace jobmill::server
