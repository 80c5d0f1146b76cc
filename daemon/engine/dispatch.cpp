// Moves queued jobs to executors, and back where order, a pause or a slow reader calls for it.
#include <algorithm>

#include "engine/engine.hpp"

namespace jobmill::engine {
namespace {

// Recalling many jobs costs more than their order is worth, unless they are slow to start.
constexpr std::size_t kCheapToReorder = 64;
constexpr std::size_t kSlotsInInterval = 4096;
constexpr Duration kReorderInterval = std::chrono::milliseconds(1);

bool suspected_of_killing_daemon(const Job& job) {
  return job.rare && job.rare->history.daemon_deaths >= kDeathsToSuspect;
}

bool is_suspect(const Job& job) {
  return job.rare && !job.lane->in_cluster &&
         (job.rare->suspicion >= kSuspect || suspected_of_killing_daemon(job));
}

}  // namespace

void Engine::enqueue(Job& job) {
  job.phase = Phase::kQueued;
  if (job.rare && job.state != State::kQueued) job.rare->queued_at = wall_;
  Lane& lane = *job.lane;
  if (Plugin* plugin = lane.plugin) {
    const bool newcomer = lane.ready.empty() && plugin->last_lane != &lane;
    plugin->out_of_order |= newcomer || job.priority > plugin->last_priority;
  }
  (is_suspect(job) ? lane.suspects : lane.ready).push(job);
  set_state(job, State::kQueued);
}

void Engine::dispatch(Plugin& plugin) {
  if (shutting_down_ || plugin.serving == nullptr) return;
  if (plugin.out_of_order) reorder(plugin);
  while (send_next(plugin, *plugin.serving, &Lane::ready)) continue;
  while (plugin.quarantine != nullptr && plugin.quarantine->slots_in_use() == 0 &&
         send_next(plugin, *plugin.quarantine, &Lane::suspects)) {
  }
}

bool Engine::send_next(Plugin& plugin, Executor& executor, JobQueue Lane::* queue) {
  Lane* lane = executor.has_credit() ? queue_.next_lane(plugin, queue, now_) : nullptr;
  if (lane == nullptr) return false;
  Job& job = (lane->*queue).front();
  if (daemon_suspect_ != nullptr && suspected_of_killing_daemon(job)) return false;
  job.queue->remove(job);
  if (JobQueue* holder = holder_of(job)) {
    holder->push(job);
    ++lane->held;
    return true;
  }
  queue_.take_turn(*lane, now_);
  plugin.last_lane = lane;
  plugin.last_priority = job.priority;
  send(job, executor);
  return true;
}

void Engine::send(Job& job, Executor& executor) {
  if (executor.free_slots_.empty()) {
    if (std::ranges::count(executors_, &executor) == 0) executors_.push_back(&executor);
    executor.free_slots_.push_back(executor.slots_.size());
    executor.slots_.emplace_back();
  }
  job.slot = executor.free_slots_.back();
  executor.free_slots_.pop_back();
  executor.slots_[job.slot] = {.job = &job, .in_use = true};
  ++executor.job_count_;
  ++job.lane->sent;
  job.executor = &executor;
  job.phase = Phase::kSent;

  if (!job.lane->in_cluster) {
    ++job.lane->task->in_runners;
    ++job.lane->task->unstarted;
    ++jobs_in_runners_;
    const bool sampled = job.recovered && careful_starts_left_ > 0;
    if (sampled) --careful_starts_left_;
    const bool has_record = job.rare && job.rare->history.daemon_deaths > 0;
    job.awaits_go = job.durable && (job.options->rerun == false || sampled || has_record);
    if (suspected_of_killing_daemon(job)) daemon_suspect_ = &job;
    if (job.options->timeout) set_timer(job, now_ + *job.options->timeout);
  }
  const bool has_rate = job.lane->task->policy.interval > Duration::zero();
  if (auto failure = executor.send(job, job.durable || watching || has_rate)) {
    attempt_failed(executor, job.slot, std::move(*failure));
  }
}

void Engine::send_now(Job& job, Executor& executor) {
  leave_phase(job);
  send(job, executor);
}

void Engine::reorder(Plugin& plugin) {
  Executor& executor = *plugin.serving;
  const bool cheap = executor.slots_.size() <= kCheapToReorder || executor.job_count_ == 0;
  if (!cheap && now_ < plugin.reorder_after) {
    reorder_at_ = std::min(reorder_at_, plugin.reorder_after);
    return;
  }
  // A longer table takes longer to search.
  plugin.reorder_after = now_ + kReorderInterval * (1 + executor.slots_.size() / kSlotsInInterval);
  if (std::exchange(executor.ended_since_reorder_, 0) > executor.job_count_ / 2 && !cheap) {
    reorder_at_ = std::min(reorder_at_, plugin.reorder_after);
    return;  // they are starting fast, so look again soon
  }
  if (&plugin != &queue_.cluster()) recall_all(executor);
  plugin.out_of_order = false;
}

void Engine::recall_all(Executor& executor) {
  for_each_job(executor, [this](Job& job) {
    if (recall(job)) advance(job);
  });
}

// Leaves the job in Phase::kWaiting if it had not started.
bool Engine::recall(Job& job) {
  if (job.state == State::kRunning || !job.executor->recall(job.slot)) return false;
  Task& task = *job.lane->task;
  if (!job.lane->in_cluster) task.next_start -= task.policy.interval;
  leave_executor(job);
  return true;
}

void Engine::for_each_job(Executor& executor, const std::function<void(Job&)>& visit) {
  for (std::uint32_t slot = 0; slot < executor.slots_.size() && executor.job_count_ > 0; ++slot) {
    if (Job* job = executor.slots_[slot].job) visit(*job);
  }
}

void Engine::for_each_sent_job(const std::function<void(Job&)>& visit) {
  for (Executor* executor : executors_) for_each_job(*executor, visit);
}

// The slot stays in use until the executor is done with it.
void Engine::leave_executor(Job& job) {
  job.executor->slots_[job.slot].job = nullptr;
  --job.executor->job_count_;
  --job.lane->sent;
  if (!job.lane->in_cluster) {
    --job.lane->task->in_runners;
    if (job.state != State::kRunning) --job.lane->task->unstarted;
    --jobs_in_runners_;
  }
  job.phase = Phase::kWaiting;
  job.held = job.awaits_go = false;
  if (!job.rare) return;
  if (daemon_suspect_ == &job) daemon_suspect_ = nullptr;
  clear_timer(job);
  end_blocking(job);
  job.rare->time_blocked = {};
  job.rare->wants_input = false;
}

// Gives the slot's job, if it still has one, in Phase::kWaiting.
Job* Engine::free_slot(Executor& executor, std::uint32_t slot) {
  Job* job = executor.slots_[slot].job;
  if (job != nullptr) {
    leave_executor(*job);
    ++executor.ended_since_reorder_;
  } else {
    release_stuck(executor.slots_[slot].stuck);
  }
  executor.slots_[slot].in_use = false;
  executor.free_slots_.push_back(slot);
  return job;
}

void Engine::refresh(Job& job) {
  if (job.phase != Phase::kSent || job.state == State::kRunning) return;
  if (const auto time = job.executor->started_at(job.slot)) note_start(job, *time);
}

std::map<const Lane*, WallTime> Engine::oldest_queued() {
  std::map<const Lane*, WallTime> oldest;
  const auto note = [&oldest](const Job& job) {
    const WallTime since = job.rare ? std::max(job.created, job.rare->queued_at) : job.created;
    WallTime& least = oldest.try_emplace(job.lane, since).first->second;
    least = std::min(least, since);
  };
  for_each_sent_job([&](Job& job) {
    refresh(job);
    if (job.state == State::kQueued) note(job);
  });
  for (Lane& lane : queue_.lanes()) {
    lane.ready.for_each_oldest(note);
    lane.suspects.for_each_oldest(note);
  }
  return oldest;
}

Holdup Engine::holdup(const Lane& lane) const {
  if (lane.counts[static_cast<int>(State::kQueued)] == 0) return Holdup::kNone;
  if (const Holdup reason = queue_.holdup(lane, now_); reason != Holdup::kNone) return reason;
  if (lane.held == 0) {
    return lane.ready.empty() && !lane.suspects.empty() ? Holdup::kQuarantine : Holdup::kNone;
  }
  return store_behind_ ? Holdup::kStorage : Holdup::kClient;
}

bool Engine::has_suspects(const Plugin& plugin) const {
  return !shutting_down_ && std::ranges::any_of(plugin.lanes, [](const Lane* lane) {
    return !lane->suspects.empty();
  });
}

// Where the job has to wait because what it would produce has nowhere to go, or null.
JobQueue* Engine::holder_of(const Job& job) {
  if (job.client != nullptr && job.client->stalled_) return &job.client->held_;
  return job.durable && store_behind_ ? &held_for_store_ : nullptr;
}

void Engine::update_hold(Job& job) {
  const bool held = holder_of(job) != nullptr;
  if (job.phase != Phase::kSent || job.held == held) return;
  if (held && recall(job)) {
    advance(job);
    return;
  }
  job.held = held;
  const bool was_blocked = job.rare && job.rare->blocked_since;
  if (was_blocked) end_blocking(job);
  send_orders(job, was_blocked);
}

void Engine::end_blocking(Job& job) {
  Details& details = *job.rare;
  if (const auto since = std::exchange(details.blocked_since, {})) {
    details.time_blocked += now_ - *since;
  }
  if (std::exchange(details.blocks_thread, false)) --job.lane->user->blocked_workers;
}

void Engine::requeue_all(JobQueue& held) {
  while (!held.empty()) {
    Job& job = held.front();
    leave_phase(job);
    enqueue(job);
  }
}

void Engine::send_orders(Job& job, bool wakes) {
  const bool go = job.start_stored && !job.awaits_go;
  job.executor->order(job.slot, {job.stop != Stop::kNone, job.held, go}, wakes);
}

}  // namespace jobmill::engine
