#include "api/identity.hpp"

#include "protocol/users.hpp"

namespace jobmill::api {
namespace {

bool overlap(const std::vector<std::string>& left, const std::vector<std::string>& right) {
  return std::ranges::find_first_of(left, right) != left.end();
}

}  // namespace

Identity::Identity(engine::UserId user) : user_(user), is_operator_(protocol::is_operator(user)) {}

Identity::Identity(std::shared_ptr<const Pass> pass)
    : user_(pass->user), is_operator_(pass->role == Role::kOperator), pass_(std::move(pass)) {}

std::string Identity::name() const {
  if (pass_) return "the token " + pass_->name;
  return protocol::knows_name_of(user_) ? protocol::user_name(user_)
                                        : "uid " + std::to_string(user_);
}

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
  throw Error(Reason::kForbidden, pass_ ? "only a token with the role operator may do this"
                                        : "only root and the daemon's own user may do this");
}

bool Identity::is_in(const settings::Grant& grant) const {
  return overlap(grant.users, user_names_) || overlap(grant.groups, group_names_);
}

Role Identity::role(const settings::Settings& settings) const {
  if (pass_) return pass_->role;
  if (is_operator_) return Role::kOperator;
  if (is_in(settings.roles.support)) return Role::kSupport;
  return is_in(settings.roles.viewer) ? Role::kViewer : Role::kClient;
}

bool Identity::may_run(const settings::Settings& settings, std::string_view task) const {
  if (is_operator_) return true;
  if (pass_) return std::ranges::contains(pass_->tasks, task);
  const auto found = settings.tasks.find(task);
  return found != settings.tasks.end() && is_in(found->second.allow);
}

bool Identity::reaches_all(const settings::Settings& settings, Access access) const {
  if (access == Access::kRead) return role(settings) >= Role::kViewer;
  return access == Access::kSteer ? role(settings) >= Role::kSupport : is_operator_;
}

bool Identity::may_call(const settings::Settings& settings, Access access) const {
  if (is_operator_ || access == Access::kAnyone || access == Access::kRead) return true;
  if (access != Access::kSteer && access != Access::kOwn) return false;
  // Such a token is for looking after others' jobs, even if its user has some.
  const bool has_no_work = pass_ && pass_->role != Role::kClient && pass_->tasks.empty();
  return !has_no_work || reaches_all(settings, access);
}

bool Identity::may_steer(const settings::Settings& settings, std::string_view task) const {
  const bool is_limited = pass_ && !pass_->tasks.empty();
  return (role(settings) >= Role::kSupport && !is_limited) || may_run(settings, task);
}

Error Identity::refusal(const settings::Settings& settings) const {
  if (!pass_ && role(settings) == Role::kClient) {
    return {Reason::kForbidden, "only root and the daemon's own user may do this"};
  }
  return {Reason::kForbidden,
          "the role " + std::string(name_of(role(settings))) + " may not do this"};
}

}  // namespace jobmill::api
