#include "engine/request_queue.hpp"

#include <algorithm>
#include <utility>

namespace jobmill::engine {
namespace {

// Each is replaced by a new thread, so past this many the user's other jobs wait.
constexpr std::size_t kMostBlockedWorkers = 1000;

// For each lane, so that a task that no host takes does not keep out the others.
constexpr std::size_t kMostInCluster = 8192;

// A rate may catch up by this much, or late timers would keep it below its setting.
constexpr Duration kRateSlack = std::chrono::milliseconds(5);

}  // namespace

Task& RequestQueue::task(std::string_view name) {
  if (Task* known = find_task(name)) return *known;
  Task& made = tasks_[std::string(name)];
  made.name = name;
  return made;
}

Task* RequestQueue::find_task(std::string_view name) {
  if (last_found_ != nullptr && last_found_->name == name) return last_found_;
  const auto found = tasks_.find(name);
  return last_found_ = found != tasks_.end() ? &found->second : nullptr;
}

Plugin& RequestQueue::plugin(const std::string& name) {
  const auto found = std::ranges::find(plugins_.begin() + 1, plugins_.end(), name, &Plugin::name);
  return found != plugins_.end() ? *found : plugins_.emplace_back(Plugin{name});
}

Lane& RequestQueue::lane(UserId user, Task& task, bool in_cluster) {
  for (Lane* lane : task.lanes) {
    if (lane->user->id == user && lane->in_cluster == in_cluster) return *lane;
  }
  Lane& lane = lanes_.emplace_back();
  lane.user = &users_.try_emplace(user, User{user}).first->second;
  lane.task = &task;
  lane.in_cluster = in_cluster;
  task.lanes.push_back(&lane);
  attach(lane, in_cluster ? &cluster() : task.plugin);
  return lane;
}

void RequestQueue::assign(Task& task, Plugin* plugin, std::uint32_t entry) {
  task.plugin = plugin;
  task.entry = entry;
  for (Lane* lane : task.lanes) {
    if (!lane->in_cluster) attach(*lane, plugin);
  }
}

void RequestQueue::attach(Lane& lane, Plugin* plugin) {
  if (lane.plugin != nullptr) std::erase(lane.plugin->lanes, &lane);
  lane.plugin = plugin;
  if (plugin == nullptr) return;
  plugin->lanes.push_back(&lane);
  lane.user_turn = &plugin->turns[lane.user->id];
}

bool RequestQueue::has_room(const Lane& lane, std::size_t bytes) const {
  return lane.unfinished < limits.capacity && could_ever_hold(lane.bytes + bytes) &&
         bytes_ + shared_bytes + bytes <= limits.max_bytes;
}

void RequestQueue::charge(const Job& job) {
  ++job.lane->unfinished;
  job.lane->bytes += job.bytes();
  bytes_ += job.bytes();
}

void RequestQueue::refund(const Job& job) {
  --job.lane->unfinished;
  job.lane->bytes -= job.bytes();
  bytes_ -= job.bytes();
}

Holdup RequestQueue::holdup(const Lane& lane, Instant now) const {
  const Task& task = *lane.task;
  if (all_paused || task.paused) return Holdup::kPaused;
  if (lane.plugin == nullptr || lane.plugin->serving == nullptr) return Holdup::kPlugin;
  // The host that runs a job applies its own limits.
  if (lane.in_cluster) return lane.sent < kMostInCluster ? Holdup::kNone : Holdup::kPlugin;
  if (task.in_runners >= task.policy.concurrency) return Holdup::kConcurrency;
  if (task.policy.interval > Duration::zero() &&
      (now < task.next_start ||
       std::cmp_greater(task.unstarted, kRateSlack / task.policy.interval))) {
    return Holdup::kRate;
  }
  if (lane.user->blocked_workers >= kMostBlockedWorkers) return Holdup::kClient;
  return Holdup::kNone;
}

Lane* RequestQueue::next_lane(Plugin& plugin, JobQueue Lane::* queue, Instant now) const {
  const auto rank = [queue](const Lane* lane) {
    return std::tuple(*lane->user_turn, -std::int64_t{(lane->*queue).front().priority}, lane->turn,
                      (lane->*queue).front().serial);
  };
  Lane* best = nullptr;
  for (Lane* lane : plugin.lanes) {
    if ((lane->*queue).empty() || holdup(*lane, now) != Holdup::kNone) continue;
    if (best == nullptr || rank(lane) < rank(best)) best = lane;
  }
  return best;
}

void RequestQueue::take_turn(Lane& lane, Instant now) {
  *lane.user_turn = lane.turn = ++turns_;
  Task& task = *lane.task;
  if (!lane.in_cluster && task.policy.interval > Duration::zero()) {
    const bool on_time = now - task.next_start <= kRateSlack;
    task.next_start = (on_time ? task.next_start : now) + task.policy.interval;
  }
}

void RequestQueue::note_start(Task& task, Instant time) {
  --task.unstarted;
  task.next_start = std::max(task.next_start, time + task.policy.interval - kRateSlack);
}

Instant RequestQueue::next_rate_opening(Instant now) const {
  Instant earliest = Instant::max();
  for (const Lane& lane : lanes_) {
    if (lane.task->next_start <= now || (lane.ready.empty() && lane.suspects.empty())) continue;
    earliest = std::min(earliest, lane.task->next_start);
  }
  return earliest;
}

}  // namespace jobmill::engine
