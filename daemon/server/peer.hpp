// Who is on the other end of a connection, by the kernel's word, and what they may do.
#pragma once

#include "settings/settings.hpp"

namespace jobmill::server {

class Peer {
 public:
  // Throws std::system_error.
  explicit Peer(int socket);

  engine::UserId user() const { return user_; }

  // Root and the daemon's own user may do everything.
  bool is_operator() const { return is_operator_; }
  bool may_run(const settings::Settings& settings, std::string_view task) const;

 private:
  engine::UserId user_;
  bool is_operator_;
  std::vector<std::string> user_names_;  // each also as a number
  std::vector<std::string> group_names_;
};

}  // namespace jobmill::server
