// Who makes a call, and what they may run.
#pragma once

#include "settings/settings.hpp"

namespace jobmill::api {

class Identity {
 public:
  explicit Identity(engine::UserId user);

  // Asks the name service for the names that grants go by. An operator needs none.
  void look_up_names(const std::vector<gid_t>& groups);

  // The same for a user who has not connected, with the groups that the name service gives.
  static Identity looked_up(engine::UserId user);

  engine::UserId user() const { return user_; }

  // Root and the daemon's own user may do everything.
  bool is_operator() const { return is_operator_; }
  void require_operator() const;  // throws Error
  bool may_run(const settings::Settings& settings, std::string_view task) const;

 private:
  engine::UserId user_;
  bool is_operator_;
  std::vector<std::string> user_names_;  // each also as a number
  std::vector<std::string> group_names_;
};

}  // namespace jobmill::api
