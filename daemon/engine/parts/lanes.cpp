#include "parts/lanes.hpp"

namespace jobmill::engine {
namespace {

Job* earlier_of(Job* job, JobQueue& queue) {
  if (queue.empty()) return job;
  return job != nullptr && JobQueue::is_ahead(*job, queue.front()) ? job : &queue.front();
}

}  // namespace

Job* Lane::first() {
  Job* job = earlier_of(nullptr, attached);
  job = earlier_of(job, whole);
  job = earlier_of(job, fetched);
  job = earlier_of(job, fetching);
  return earlier_of(job, unfetched);
}

std::vector<JobQueue*> Lane::queues() {
  std::vector<JobQueue*> all{&attached, &whole,    &fetched,       &fetching,  &unfetched,
                             &suspects, &deferred, &until_restart, &unmeetable};
  for (auto& [key, line] : lines.all()) all.push_back(&line.waiting);
  return all;
}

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

User& Lanes::user(UserId id, Route route) {
  return users_.try_emplace({id, is_guest(route)}, id, ledger_.above(id)).first->second;
}

Lane& Lanes::lane(UserId id, Task& task, Route route) {
  Lane*& known = task.lanes[{id, route}];
  if (known != nullptr) return *known;
  Lane& lane = lanes_.emplace_back(user(id, route), task, route);
  known = &lane;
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
  for (const auto& [key, lane] : task.lanes) {
    if (lane->route != Route::kRemote) attach(*lane, group);
  }
}

void Lanes::assign_remote(Group& group) {
  remote_ = &group;
  for (Lane& lane : lanes_) {
    if (lane.route == Route::kRemote) attach(lane, remote_);
  }
}

void Lanes::attach(Lane& lane, Group* group) {
  if (lane.is_listed_as_busy) std::erase(lane.group->busy, &lane);
  lane.is_listed_as_busy = false;
  lane.group = group;
  if (group == nullptr) return;
  lane.seat = &group->seats[&lane.user];
  if (lane.queued > 0) lane.note_busy();
}

}  // namespace jobmill::engine
