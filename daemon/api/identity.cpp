#include "api/identity.hpp"

#include "protocol/users.hpp"

namespace jobmill::api {
namespace {

bool overlap(const std::vector<std::string>& left, const std::vector<std::string>& right) {
  return std::ranges::find_first_of(left, right) != left.end();
}

}  // namespace

Identity::Identity(engine::UserId user) : user_(user), is_operator_(protocol::is_operator(user)) {}

void Identity::look_up_names(const std::vector<gid_t>& groups) {
  user_names_ = {protocol::user_name(user_), std::to_string(user_)};
  for (const gid_t group : groups) {
    group_names_.push_back(protocol::group_name(group));
    group_names_.push_back(std::to_string(group));
  }
}

Identity Identity::looked_up(engine::UserId user) {
  Identity identity(user);
  if (!identity.is_operator()) identity.look_up_names(protocol::groups_of(user));
  return identity;
}

void Identity::require_operator() const {
  if (is_operator_) return;
  throw Error(Reason::kForbidden, "only root and the daemon's own user may do this");
}

bool Identity::may_run(const settings::Settings& settings, std::string_view task) const {
  if (is_operator_) return true;
  const auto found = settings.tasks.find(task);
  return found != settings.tasks.end() &&
         (overlap(found->second.users, user_names_) || overlap(found->second.groups, group_names_));
}

}  // namespace jobmill::api
