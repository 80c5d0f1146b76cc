#include "parts/lanes.hpp"

namespace jobmill::engine {

Task& Lanes::task(std::string_view name) {
  if (Task* known = find_task(name)) return *known;
  Task& made = tasks_[std::string(name)];
  made.name = name;
  if (policy_of_) made.policy = policy_of_(name);
  return made;
}

Task* Lanes::find_task(std::string_view name) {
  if (last_found_ != nullptr && last_found_->name == name) return last_found_;
  const auto found = tasks_.find(name);
  last_found_ = found != tasks_.end() ? &found->second : nullptr;
  return last_found_;
}

Lane& Lanes::lane(UserId user, Task& task, Route route) {
  for (Lane* lane : task.lanes) {
    if (lane->user.id == user && lane->route == route) return *lane;
  }
  User& owner = users_.try_emplace({user, is_guest(route)}, User{user}).first->second;
  Lane& lane = lanes_.emplace_back(owner, task, route, queue_);
  task.lanes.push_back(&lane);
  attach(lane, route == Route::kRemote ? remote_ : task.group);
  return lane;
}

void Lanes::set_policies(std::function<TaskPolicy(std::string_view)> policy_of) {
  policy_of_ = std::move(policy_of);
  for (auto& [name, task] : tasks_) {
    TaskPolicy policy = policy_of_(name);
    if (policy.interval != task.policy.interval) task.next_start = {};
    task.policy = std::move(policy);
  }
}

void Lanes::assign(Task& task, Group* group, std::uint32_t entry) {
  task.group = group;
  task.is_served = group != nullptr;
  task.entry = entry;
  for (Lane* lane : task.lanes) {
    if (lane->route != Route::kRemote) attach(*lane, group);
  }
}

void Lanes::assign_remote(Group& group) {
  remote_ = &group;
  for (Lane& lane : lanes_) {
    if (lane.route == Route::kRemote) attach(lane, remote_);
  }
}

std::vector<UserId> Lanes::users() const {
  std::vector<UserId> ids;
  ids.reserve(users_.size());
  for (const auto& [key, user] : users_) ids.push_back(user.id);
  return ids;
}

void Lanes::attach(Lane& lane, Group* group) {
  if (lane.group != nullptr) std::erase(lane.group->lanes, &lane);
  lane.group = group;
  if (group == nullptr) return;
  group->lanes.push_back(&lane);
  lane.user_turn = &group->turns[&lane.user];
}

}  // namespace jobmill::engine
