#include "parts/turns.hpp"

namespace jobmill::engine {
namespace {

// Each is replaced by a new thread, so past this many the user's other jobs wait.
constexpr std::size_t kMostBlockedWorkers = 1000;

// A rate may catch up by this much, or late timers would keep it below its setting.
constexpr Duration kRateSlack = std::chrono::milliseconds(5);

bool is_at_rate(const Task& task, Instant now) {
  if (task.policy.interval == Duration::zero()) return false;
  return now < task.next_start ||
         std::cmp_greater(task.unstarted, kRateSlack / task.policy.interval);
}

// An executor starts the jobs of one lane in the order in which they came.
bool outranks_last_sent(const Job& job) {
  const Lane& lane = *job.lane;
  if (job.priority > lane.group->last_priority) return true;
  return lane.sent > 0 && job.priority > lane.last_priority;
}

}  // namespace

Holdup Turns::holdup(const Lane& lane, const Station& station, Instant now) const {
  if (is_paused(lane.task)) return Holdup::kPaused;
  if (lane.sent >= station.abilities.most_for_lane) return Holdup::kNoExecutor;
  if (station.abilities.applies_limits) return Holdup::kNone;
  if (lane.task.sent >= lane.task.policy.concurrency) return Holdup::kConcurrency;
  if (is_at_rate(lane.task, now)) return Holdup::kRate;
  if (lane.user.blocked_workers >= kMostBlockedWorkers) return Holdup::kClient;
  return Holdup::kNone;
}

void Turns::take_turn(const Job& job, const Station& station, Instant now) {
  Lane& lane = *job.lane;
  lane.turn = ++last_turn_;
  lane.seat->turn = lane.turn;
  lane.last_priority = job.priority;
  station.group.last_lane = &lane;
  station.group.last_priority = job.priority;

  Task& task = lane.task;
  if (station.abilities.applies_limits || task.policy.interval == Duration::zero()) return;
  const bool is_on_time = now - task.next_start <= kRateSlack;
  task.next_start = (is_on_time ? task.next_start : now) + task.policy.interval;
}

void Turns::note_queued(const Job& job) {
  const Lane& lane = *job.lane;
  if (lane.group == nullptr) return;
  const bool has_none_ready = lane.attached.empty() && lane.whole.empty() && lane.fetched.empty();
  const bool is_newcomer = has_none_ready && lane.group->last_lane != &lane;
  if (is_newcomer || outranks_last_sent(job)) lane.group->is_out_of_order = true;
}

bool Turns::is_limited(const Task& task, Instant now) const {
  return is_paused(task) || task.sent >= task.policy.concurrency || is_at_rate(task, now);
}

void Turns::note_lifted_limits(Group& group, Instant now) const {
  for (Lane* lane : group.busy) {
    if (!lane->was_limited || is_limited(lane->task, now)) continue;
    const Job* first = lane->first();
    if (first != nullptr) note_let_go(*first);
  }
}

void Turns::note_let_go(const Job& job) {
  if (outranks_last_sent(job)) job.lane->group->is_out_of_order = true;
}

void Turns::note_start(Task& task, Instant time) {
  task.next_start = std::max(task.next_start, time + task.policy.interval - kRateSlack);
}

Instant Turns::next_rate_opening(const Group& group, Instant now) {
  Instant earliest = Instant::max();
  for (const Lane* lane : group.busy) {
    if (lane->queued > 0 && lane->task.next_start > now) {
      earliest = std::min(earliest, lane->task.next_start);
    }
  }
  return earliest;
}

void Turns::set_paused(Lanes& lanes, Task* task, bool paused) {
  if (task == nullptr) {
    all_are_paused_ = paused;
    if (!paused) lanes.for_each_task([](Task& each) { each.is_paused = false; });
    return;
  }
  // To resume one task of all, the others are paused by name.
  if (!paused && all_are_paused_) {
    all_are_paused_ = false;
    lanes.for_each_task([](Task& each) { each.is_paused = true; });
  }
  task->is_paused = paused;
}

}  // namespace jobmill::engine
