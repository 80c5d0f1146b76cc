// Who makes a call, and what they may see, run and change.
#pragma once

#include "base/methods.hpp"
#include "settings/settings.hpp"

namespace jobmill::api {

// Each includes those before it.
enum class Role : std::uint8_t { kClient, kViewer, kSupport, kOperator };
inline constexpr std::array<std::string_view, 4> kRoleNames{"client", "viewer", "support",
                                                            "operator"};
inline std::string_view name_of(Role role) { return kRoleNames.at(static_cast<std::size_t>(role)); }

// What an access token stands for. Its user's own grants and roles do not count.
struct Pass {
  std::string name;
  Role role = Role::kClient;
  engine::UserId user = 0;
  std::vector<std::string> tasks;
  WallTime created;
  WallTime expires = WallTime::max();
};

class Identity {
 public:
  explicit Identity(engine::UserId user);
  explicit Identity(std::shared_ptr<const Pass> pass);

  // Asks the name service for the names that grants go by. An operator needs none.
  void look_up_names(const std::vector<gid_t>& groups);

  // The same for a user who has not connected, with the groups that the name service gives.
  static Identity looked_up(engine::UserId user);

  engine::UserId user() const { return user_; }
  const Pass* pass() const { return pass_.get(); }  // null unless it has come by a token
  std::string name() const;                         // for the log

  // Root and the daemon's own user may do everything.
  bool is_operator() const { return is_operator_; }
  void require_operator() const;  // throws Error
  Role role(const settings::Settings& settings) const;
  bool may_run(const settings::Settings& settings, std::string_view task) const;

  // Whether it may call such a method at all, and whether that reaches other users' jobs.
  bool may_call(const settings::Settings& settings, Access access) const;
  bool reaches_all(const settings::Settings& settings, Access access) const;
  bool sees_all(const settings::Settings& settings) const {
    return reaches_all(settings, Access::kRead);
  }

  // Whether it may have a job of this task that exists run again, or sooner.
  bool may_steer(const settings::Settings& settings, std::string_view task) const;

  // For a call that its role rules out.
  Error refusal(const settings::Settings& settings) const;

 private:
  bool is_in(const settings::Grant& grant) const;

  engine::UserId user_;
  bool is_operator_;
  std::shared_ptr<const Pass> pass_;
  std::vector<std::string> user_names_;  // each also as a number
  std::vector<std::string> group_names_;
};

}  // namespace jobmill::api
