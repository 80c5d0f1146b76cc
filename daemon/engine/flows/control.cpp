#include "flows/control.hpp"

namespace jobmill::engine {

void Control::cancel(Job& job) {
  parts_.families.cancel_tree(job.serial);
  if (job.phase == Phase::kFinishing) return;
  if (!job.is_accepted()) {
    // It is let in, to get an outcome like any other.
    job.is_cancelled = true;
    if (job.phase == Phase::kParked) intake_.admit(job);
  } else if (job.phase == Phase::kSent && !attempts_.recall(job)) {
    attempts_.stop(job, Stop::kCancel);
  } else if (job.is_being_amended()) {
    job.is_cancelled = true;
    parts_.table.release_key(job);  // or the next trigger would follow this job alone
  } else {
    waiting_.cancel(job);
  }
}

void Control::cancel_if_unstarted(Job& job) {
  if (job.phase != Phase::kSent || attempts_.recall(job)) cancel(job);
}

void Control::disconnect(Requester& requester) {
  dispatch_.set_stalled(requester, false);
  while (!requester.jobs.empty()) {
    Job& job = requester.jobs.front();
    requester.detach(job);
    if (job.phase == Phase::kParked) {
      outcomes_.refuse(job, {Reason::kQueueFull, "its caller went before there was room for it"});
    } else if (!job.is_durable()) {
      cancel(job);
    }
  }
}

void Control::set_paused(Task* task, bool paused) {
  const bool changes_others = task == nullptr || parts_.turns.all_are_paused();
  parts_.turns.set_paused(parts_.lanes, task, paused);
  parts_.journal.add(TaskMark{.is_paused = parts_.turns.all_are_paused()});
  parts_.lanes.for_each_task([&](const Task& each) {
    if (!changes_others && &each != task) return;
    parts_.journal.add(TaskMark{each.name, each.is_paused, each.last_start});
  });
  if (!paused) return;
  parts_.stations.for_each_sent_job([this](Job& job) {
    if (parts_.turns.is_paused(job.lane->task) && attempts_.recall(job)) waiting_.advance(job);
  });
}

void Control::restore(const TaskMark& mark) {
  if (mark.task.empty()) {
    if (mark.is_paused) parts_.turns.set_paused(parts_.lanes, nullptr, true);
    return;
  }
  Task& task = parts_.lanes.task(mark.task);
  task.is_paused = mark.is_paused;
  task.last_start = mark.last_start;
  const Duration ago = std::max<Duration>(parts_.time.wall - mark.last_start, {});
  if (ago < task.policy.interval) task.next_start = parts_.time.now + task.policy.interval - ago;
}

void Control::restore(const KeyMark& mark) {
  Task& task = parts_.lanes.task(mark.task);
  const Duration ago = std::max<Duration>(parts_.time.wall - mark.last_start, {});
  if (ago >= task.policy.per_key.interval) return;
  const KeyPointer key =
      Key::find_or_add(parts_.lanes.lane(mark.user, task, Route::kLocal), mark.key);
  key->next_start = std::max(key->next_start, parts_.time.now + task.policy.per_key.interval - ago);
  parts_.keys.rest_until_next_start(*key);
}

void Control::set_policies(std::function<TaskPolicy(std::string_view)> policy_of) {
  for (const Task* task : parts_.lanes.set_policies(std::move(policy_of))) {
    parts_.keys.end_rests_of(*task);
    renew_order(*task);
    for (const auto& [whose, lane] : task->lanes) {
      for (Key* key : lane->keys) parts_.keys.note_change(*key);
    }
  }
}

void Control::renew_order(const Task& task) {
  JobTable& table = parts_.table;
  for (Job* job = table.next_above(0); job != nullptr; job = table.after(*job)) {
    Key* key = job->key();
    if (key == nullptr || &job->lane->task != &task || job->phase == Phase::kParked) continue;
    if (task.policy.per_key.is_ordered) {
      key->order.insert(job->serial);
    } else {
      key->order.clear();
      key->turn = 0;
    }
  }
}

void Control::fail_orphans() {
  JobTable& table = parts_.table;
  for (Job* job = table.next_above(0); job != nullptr; job = table.after(*job)) {
    if (!waiting_.is_orphaned(*job)) continue;
    if (job->phase == Phase::kQueued) parts_.phases.transition(*job, Phase::kWaiting);
    if (job->phase == Phase::kWaiting) parts_.agenda.add(*job);
  }
}

void Control::begin_shutdown() {
  parts_.is_shutting_down = true;
  parts_.stores_in_shutdown = true;
  parts_.journal.release_outcomes();
  for (Group& group : parts_.lanes.groups()) group.is_closed = true;
  const Error error(Reason::kShuttingDown, "the daemon stopped before there was room for the job");
  for (Lane& lane : parts_.lanes.all()) {
    while (!lane.parked.empty()) outcomes_.refuse(lane.parked.front(), error);
  }
  parts_.stations.for_each_sent_job([this](Job& job) {
    if (attempts_.recall(job)) waiting_.advance(job);
  });
  fail_orphans();
}

void Control::stop_running_jobs() {
  parts_.stations.for_each_sent_job([this](Job& job) {
    const bool outlasts_daemon = parts_.stations.station_of(job).abilities.applies_limits;
    if (!outlasts_daemon) attempts_.stop(job, Stop::kShutdown);
  });
}

}  // namespace jobmill::engine
