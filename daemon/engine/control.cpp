// What users and the daemon itself do to jobs from outside.
#include "engine/engine.hpp"

namespace jobmill::engine {

void Engine::cancel(Job& job) {
  switch (job.phase) {
    case Phase::kParked:  // it is let in, to get an outcome like any other
      unpark(job);
      job.stop = Stop::kCancel;
      admit(job, Change::Type::kAccept);
      break;
    case Phase::kStoring:
      job.stop = Stop::kCancel;
      break;
    case Phase::kSent:
      if (!recall(job)) {
        stop(job, Stop::kCancel);
        break;
      }
      [[fallthrough]];
    case Phase::kWaiting:
    case Phase::kQueued:
      finish(job, {State::kCancelled});
      break;
    case Phase::kFinishing:
      break;
  }
}

void Engine::cancel_unstarted(Job& job) {
  if (job.phase != Phase::kSent || recall(job)) cancel(job);
}

void Engine::disconnect(Client& client) {
  set_stalled(client, false);
  while (!client.jobs_.empty()) {
    Job& job = client.jobs_.front();
    if (job.phase == Phase::kParked) {
      refuse(job, queue_full(*job.lane));
      continue;
    }
    detach(job);
    if (!job.durable) cancel(job);
  }
}

void Engine::set_stalled(Client& client, bool stalled) {
  if (std::exchange(client.stalled_, stalled) == stalled) return;
  if (!stalled) requeue_all(client.held_);
  for_each_sent_job([&](Job& job) {
    if (job.client == &client) update_hold(job);
  });
}

void Engine::set_paused(Task* task, bool paused) {
  if (task != nullptr) {
    // To resume one task of all, the others are paused by name.
    if (!paused && std::exchange(queue_.all_paused, false)) {
      for (auto& [name, other] : queue_.tasks()) other.paused = true;
    }
    task->paused = paused;
  } else {
    queue_.all_paused = paused;
    for (auto& [name, other] : queue_.tasks()) other.paused = other.paused && paused;
  }
  if (!paused) return;
  for_each_sent_job([&](Job& job) {
    if ((task == nullptr || job.lane->task == task) && recall(job)) advance(job);
  });
}

void Engine::give_input(Job& job, Input input) {
  job.details().input.push_back(std::move(input));
  pass_input(job);
}

void Engine::fail_orphans() {
  for (Job* job = table_.next_above(0); job != nullptr; job = table_.after(*job)) {
    if (job->durable || (job->lane->plugin != nullptr && !shutting_down_)) continue;
    if (job->phase != Phase::kWaiting && job->phase != Phase::kQueued) continue;
    leave_phase(*job);
    to_advance_.push_back(job->serial);
  }
}

void Engine::begin_shutdown() {
  shutting_down_ = true;
  const Error error(Reason::kShuttingDown, "the daemon stopped before there was room for the job");
  for (Lane& lane : queue_.lanes()) {
    while (!lane.parked.empty()) refuse(lane.parked.front(), error);
  }
  for (Executor* executor : executors_) recall_all(*executor);
  fail_orphans();
}

void Engine::stop_running_jobs() {
  for_each_sent_job([this](Job& job) {
    if (!job.lane->in_cluster) stop(job, Stop::kShutdown);
  });
}

}  // namespace jobmill::engine
