#include "parts/lanes.hpp"

#include "parts/requester.hpp"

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

Round Lane::current_round(std::int32_t priority) {
  std::optional<Round> earliest;
  const auto look_at = [&](JobQueue& queue) {
    const Job* job = queue.first_with(priority);
    if (job != nullptr && (!earliest || is_earlier(job->round, *earliest))) earliest = job->round;
  };
  for (JobQueue* queue : {&attached, &whole, &fetched, &fetching, &unfetched}) look_at(*queue);
  for (auto& [key, line] : lines.all()) look_at(line.waiting);
  return earliest.value_or(last_sent_round);
}

void Lane::give_round(Job& job) {
  Key* key = job.key();
  Round& last = key != nullptr ? key->last_round : last_keyless_round;
  if (keyed_jobs > 0) {
    const Round current = current_round(job.priority);
    const bool has_others = key != nullptr ? key->ready > 0 : jobs - keyed_jobs > 1;
    if (!has_others || is_earlier(last, current)) last = current;
  }
  job.round = ++last;
}

bool Lane::keeps_back(const Job& job) const {
  const JobQueue* queue = job.queue;
  if (queue == &deferred || queue == &until_restart || queue == &unmeetable) return true;
  if (job.requester != nullptr && queue == &job.requester->held) return true;
  return job.key() != nullptr && queue == &job.key()->waiting;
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
  lane.pages = pages_;
  attach(lane, route == Route::kRemote ? remote_ : task.group);
  return lane;
}

std::vector<Task*> Lanes::set_policies(std::function<TaskPolicy(std::string_view)> policy_of) {
  std::vector<Task*> changed;
  policy_of_ = std::move(policy_of);
  for (auto& [name, task] : tasks_) {
    TaskPolicy policy = policy_of_(name);
    if (policy.interval != task.policy.interval) task.next_start = {};
    if (policy.per_key != task.policy.per_key) changed.push_back(&task);
    task.policy = std::move(policy);
  }
  return changed;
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
