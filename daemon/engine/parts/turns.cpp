#include "parts/turns.hpp"

namespace jobmill::engine {
namespace {

// Each is replaced by a new thread, so past this many the user's other jobs wait.
constexpr std::size_t kMostBlockedWorkers = 1000;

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
  if (lane.task.is_at_rate(lane.task.policy.interval, now)) return Holdup::kRate;
  if (lane.user.blocked_workers >= kMostBlockedWorkers) return Holdup::kClient;
  return Holdup::kNone;
}

void Turns::take_turn(const Job& job, const Station& station, Instant now) {
  Lane& lane = *job.lane;
  lane.turn = ++last_turn_;
  lane.seat->turn = lane.turn;
  lane.last_priority = job.priority;
  lane.last_sent_round = job.round;
  station.group.last_lane = &lane;
  station.group.last_priority = job.priority;

  if (!station.abilities.applies_limits) lane.task.note_send(lane.task.policy.interval, now);
}

void Turns::note_queued(const Job& job) {
  const Lane& lane = *job.lane;
  if (lane.group == nullptr) return;
  const bool has_none_ready = lane.attached.empty() && lane.whole.empty() && lane.fetched.empty();
  const bool is_newcomer = has_none_ready && lane.group->last_lane != &lane;
  if (is_newcomer || outranks_last_sent(job)) lane.group->is_out_of_order = true;
}

bool Turns::is_limited(const Task& task, Instant now) const {
  return is_paused(task) || task.sent >= task.policy.concurrency ||
         task.is_at_rate(task.policy.interval, now);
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
