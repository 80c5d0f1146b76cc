// The end of a job: its one outcome goes to disk with its callbacks, and only then to anyone else.
#include "base/text.hpp"
#include "engine/engine.hpp"

namespace jobmill::engine {

void Engine::set_state(Job& job, State state) {
  if (job.state == state) return;
  --job.lane->counts[static_cast<int>(job.state)];
  ++job.lane->counts[static_cast<int>(state)];
  job.state = state;
  if ((job.observed || watching) && !is_finished(state)) observer_.on_state(job);
}

// For a job that is waiting or queued.
void Engine::leave_phase(Job& job) {
  if (job.phase == Phase::kQueued) {
    job.queue->remove(job);
    if (job.queue != &job.lane->ready && job.queue != &job.lane->suspects) --job.lane->held;
  }
  job.phase = Phase::kWaiting;
  clear_timer(job);
}

void Engine::fail(Job& job, Failure failure) {
  const Failure& kept = job.details().history.failure.emplace(std::move(failure));
  finish(job, {State::kFailed, {}, &kept});
}

void Engine::finish(Job& job, const Outcome& outcome) {
  leave_phase(job);
  if (!job.durable && !job.options->has_callbacks()) {
    conclude(job, outcome);
    return;
  }
  Record record = job.record();
  record.state = outcome.state;
  record.value = outcome.value;
  record.finished = wall_;
  table_.release_key(job);
  spawn_callbacks(job, record);
  job.phase = Phase::kFinishing;
  output_tails.release(job.serial, batch_);
  batch_.result_bytes += record.value.size();
  batch_.changes.emplace_back(Change::Type::kFinish, std::move(record));
  // A failure reaches all its dependents before it is answered, so that a `retry` finds them all.
  if (outcome.state != State::kSucceeded) wake_dependents(job, outcome, true);
}

void Engine::spawn_callbacks(Job& job, Record& record) {
  const std::array applies{record.state == State::kSucceeded, record.state == State::kFailed, true};
  bool spawned = false;
  for (std::size_t trigger = 0; trigger < applies.size(); ++trigger) {
    const auto& blueprint = job.options->callbacks[trigger];
    if (!blueprint || !applies[trigger]) continue;
    const Job* callback =
        table_.find_by_key(record.user, blueprint->task, blueprint->options.unique_key);
    History& history = job.details().history;
    if (callback == nullptr) {
      callback = &spawn(record.user, *blueprint, observer_.callback_args(blueprint->args, record),
                        {.parent = job.request_id(), .schedule = history.schedule});
    }
    history.callbacks.push_back(callback->request_id());
    spawned = true;
  }
  if (spawned) record.history = std::make_shared<History>(job.rare->history);
}

void Engine::conclude(Job& job, const Outcome& outcome) {
  set_state(job, outcome.state);
  Lane& lane = *job.lane;
  if (outcome.state != State::kCancelled) {
    lane.meter.add(now_, wall_ - job.created, outcome.failure != nullptr);
  }
  if (outcome.failure != nullptr) {
    lane.last_error.assign(name_of(outcome.failure->kind)).append(": ");
    lane.last_error.append(first_line(outcome.failure->message));
  }
  if (job.client != nullptr) job.client->on_outcome(job, outcome);
  if (job.observed || watching) observer_.on_outcome(job, outcome);
  wake_dependents(job, outcome);
  queue_.refund(job);
  destroy(job);
}

void Engine::detach(Job& job) {
  if (job.client == nullptr) return;
  ClientJobs& jobs = std::exchange(job.client, nullptr)->jobs_;
  jobs.erase(jobs.iterator_to(job));
}

void Engine::destroy(Job& job) {
  detach(job);
  if (job.rare && !job.rare->history.schedule.empty()) {
    const auto chain = chains_.find(job.rare->history.schedule);
    if (--chain->second == 0) chains_.erase(chain);
  }
  table_.destroy(job);
}

}  // namespace jobmill::engine
