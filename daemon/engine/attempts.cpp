// What happens to a job once it is in a runner, and each way for an attempt to end.
#include <algorithm>

#include "engine/engine.hpp"

namespace jobmill::engine {
namespace {

constexpr std::size_t kErrorsKept = 20;

// Short jobs end before their start is worth a write.
constexpr Duration kBeforeStoringStart = std::chrono::milliseconds(20);

// A command gets TERM, then KILL after kill_grace, and needs a moment more to die of it.
constexpr Duration kForCommandToDie = std::chrono::seconds(5);

constexpr std::uint32_t kSuspicionIfCulpritKnown = 1;
constexpr std::uint32_t kSuspicionIfCulpritUnknown = kSuspect / 2;

}  // namespace

void Engine::note_start(Job& job, Instant time) {
  ++job.attempts;
  if (!job.lane->in_cluster) RequestQueue::note_start(*job.lane->task, time);
  const Duration ago = std::clamp(now_ - time, Duration::zero(), kLongestDuration);
  job.started = std::max(job.created, wall_ - std::chrono::floor<WallTime::duration>(ago));
  set_state(job, State::kRunning);
}

Job* Engine::running_job(Executor& executor, std::uint32_t slot) {
  Job* job = executor.job_in(slot);
  if (job != nullptr && job->state != State::kRunning) note_start(*job, now_);
  return job;
}

void Engine::attempt_started(Executor& executor, std::uint32_t slot) {
  Job* job = running_job(executor, slot);
  if (job == nullptr || !job->durable || job->start_stored) return;
  if (job->awaits_go) {
    store_update(*job);
  } else if (!job->lane->in_cluster) {
    unstored_starts_.push_back(job->serial);
    store_starts_at_ = std::min(store_starts_at_, now_ + kBeforeStoringStart);
  }
}

void Engine::attempt_output(Executor& executor, std::uint32_t slot, std::string_view data) {
  Job* job = running_job(executor, slot);
  if (job == nullptr) return;
  const std::uint64_t seq = ++job->details().last_seq;
  if (job->durable) store_output(*job, data);
  if (job->client == nullptr) return;
  job->output_seen = !is_guest(job->lane->user->id);  // a guest's goes out only with its outcome
  job->client->on_output(*job, seq, data);
}

void Engine::attempt_progress(Executor& executor, std::uint32_t slot, Progress progress) {
  Job* job = running_job(executor, slot);
  if (job == nullptr) return;
  progress.fraction = progress.fraction > 0 ? std::min(progress.fraction, 1.0) : 0;
  if (job->client != nullptr && !job->client->stalled_) job->client->on_progress(*job, progress);
  job->details().history.progress = std::move(progress);
}

void Engine::attempt_blocked(Executor& executor, std::uint32_t slot, bool holds_thread) {
  Job* job = running_job(executor, slot);
  if (job == nullptr) return;
  if (!job->held) {
    send_orders(*job, true);  // the hold ended while this was on its way
    return;
  }
  Details& details = job->details();
  end_blocking(*job);
  details.blocked_since = now_;
  details.blocks_thread = holds_thread;
  if (holds_thread) ++job->lane->user->blocked_workers;
}

void Engine::attempt_wants_input(Executor& executor, std::uint32_t slot) {
  Job* job = running_job(executor, slot);
  if (job == nullptr) return;
  job->details().wants_input = true;
  pass_input(*job);
}

void Engine::pass_input(Job& job) {
  Details& details = *job.rare;
  if (!details.wants_input || details.input.empty()) return;
  details.wants_input = false;
  job.executor->send_input(job.slot, details.input.front());
  observer_.on_input_taken(job, details.input.front().receipt);
  details.input.pop_front();
}

// Gives the job in Phase::kWaiting, unless how the attempt ended no longer matters.
Job* Engine::end_attempt(Executor& executor, std::uint32_t slot, std::string_view hint) {
  running_job(executor, slot);
  Job* job = free_slot(executor, slot);
  if (job == nullptr || job->stop == Stop::kNone) return job;
  end_stopped(*job, hint);  // a task that saw cancelled() may have given up half way
  return nullptr;
}

void Engine::attempt_succeeded(Executor& executor, std::uint32_t slot, std::string_view value) {
  if (Job* job = end_attempt(executor, slot)) finish(*job, {State::kSucceeded, value});
}

void Engine::attempt_failed(Executor& executor, std::uint32_t slot, Failure failure) {
  if (Job* job = end_attempt(executor, slot, failure.hint)) fail_attempt(*job, std::move(failure));
}

void Engine::attempt_interrupted(Executor& executor, std::uint32_t slot, std::string_view cause) {
  if (Job* job = end_attempt(executor, slot)) interrupt(*job, cause);
}

void Engine::executor_lost(Executor& executor, const Loss& loss) {
  std::erase(executors_, &executor);
  const bool culprit_known = loss.culprit && executor.in_use(*loss.culprit);
  const bool alone = executor.slots_in_use() == 1;
  for_each_job(executor, [&](Job& job) {
    refresh(job);
    Details* details = job.state == State::kRunning ? &job.details() : nullptr;
    if (details == nullptr || job.awaits_go) {
      leave_executor(job);
      if (details != nullptr) undo_start(job);
      advance(job);
      return;
    }
    const bool ran_alone = alone && details->suspicion >= kSuspect;
    if (!loss.deliberate && (ran_alone || job.slot == loss.culprit)) {
      if (std::exchange(details->may_be_pardoned, false) && ran_alone) pardon_suspects(*job.lane);
      details->suspicion = kSuspect;  // so that its retries hurt nobody else
      attempt_failed(executor, job.slot, loss.failure);
      return;
    }
    if (!loss.deliberate) {
      details->suspicion += culprit_known ? kSuspicionIfCulpritKnown : kSuspicionIfCulpritUnknown;
    }
    attempt_interrupted(executor, job.slot, loss.failure.message);
  });
  for (const Executor::Entry& entry : executor.slots_) {
    if (entry.in_use) release_stuck(entry.stuck);
  }
}

// The culprit is found, so those that fell under suspicion beside it need not run alone. Each gets
// this once, which bounds the runs of a second culprit.
void Engine::pardon_suspects(const Lane& culprits_lane) {
  if (culprits_lane.plugin == nullptr) return;
  for (Lane* lane : culprits_lane.plugin->lanes) {
    while (!lane->suspects.empty()) {
      Job& job = lane->suspects.front();
      if (std::exchange(job.rare->may_be_pardoned, false)) job.rare->suspicion = 0;
      leave_phase(job);
      to_advance_.push_back(job.serial);
    }
  }
}

// For a job that still waited for its start to be stored, so that none of its code has run.
void Engine::undo_start(Job& job) {
  --job.attempts;
  set_state(job, State::kQueued);
  if (job.stop != Stop::kCancel) job.stop = Stop::kNone;
  if (job.start_stored) store_update(job);
}

void Engine::check_timeout(Job& job) {
  const Duration timeout = *job.options->timeout;
  const auto started = job.awaits_go ? std::nullopt : job.executor->started_at(job.slot);
  const Details& details = *job.rare;
  const Duration blocked = details.time_blocked + (now_ - details.blocked_since.value_or(now_));
  const Duration spent = started && *started < now_ ? now_ - *started - blocked : Duration::zero();
  if (spent >= timeout) {
    stop(job, Stop::kTimeout);
    return;
  }
  constexpr Duration kLeastWhileClockStands = std::chrono::milliseconds(20);
  const bool clock_runs = started && !details.blocked_since;
  set_timer(job,
            now_ + std::max(timeout - spent, clock_runs ? Duration() : kLeastWhileClockStands));
}

void Engine::stop(Job& job, Stop reason) {
  refresh(job);
  if (job.stop != Stop::kNone) {
    if (reason == Stop::kCancel) job.stop = reason;
    return;
  }
  job.stop = reason;
  send_orders(job, true);
  const bool is_command = job.lane->task->policy.is_command;
  set_timer(job, now_ + kill_grace + (is_command ? kForCommandToDie : Duration::zero()));
}

void Engine::abandon(Job& job) {
  Executor& executor = *job.executor;
  running_job(executor, job.slot);
  leave_executor(job);
  if (!job.lane->in_cluster) {
    ++job.lane->task->in_runners;  // it still counts against `concurrency`
    stuck_[job.serial] = job.lane->task;
    executor.slots_[job.slot].stuck = job.serial;
  }
  executor.abandon(job.slot);
  end_stopped(job);
}

void Engine::release_stuck(Serial serial) {
  const auto entry = stuck_.extract(serial);
  if (!entry) return;
  --entry.mapped()->in_runners;
  to_advance_.push_back(serial);
}

void Engine::end_stopped(Job& job, std::string_view hint) {
  const Stop reason = std::exchange(job.stop, Stop::kNone);
  if (reason == Stop::kCancel) {
    finish(job, {State::kCancelled});
  } else if (reason == Stop::kTimeout) {
    Failure failure{Kind::kTimeout, "it ran for longer than its timeout of " +
                                        format_duration(*job.options->timeout)};
    failure.set_hint(hint);
    fail_attempt(job, std::move(failure));
  } else {
    interrupt(job, "the daemon stopped, and the job outlasted shutdown_grace");
  }
}

void Engine::note_failure(Job& job, Failure& failure) {
  failure.attempt = job.attempts;
  observer_.on_attempt_failed(job, failure);
  auto& errors = job.details().history.errors;
  if (errors.size() == kErrorsKept) errors.erase(errors.begin());
  errors.push_back({.kind = failure.kind, .message = failure.message, .attempt = job.attempts});
}

void Engine::fail_attempt(Job& job, Failure failure) {
  note_failure(job, failure);
  History& history = job.details().history;
  history.daemon_deaths = 0;
  if (failure.permanent || ++history.failures > job.options->retries.value_or(0) ||
      (shutting_down_ && !job.durable)) {
    fail(job, std::move(failure));
    return;
  }
  const Backoff backoff = job.options->backoff.value_or(Backoff());
  const int doublings = static_cast<int>(std::min(history.failures - 1, 100U));
  const double full =
      std::min(std::ldexp(to_seconds(backoff.initial), doublings), to_seconds(backoff.max));
  const double wait = full * std::uniform_real_distribution(0.5, 1.0)(jitter_);
  history.due = wall_ + std::chrono::ceil<WallTime::duration>(from_seconds(wait));
  set_state(job, State::kWaiting);
  if (job.durable) store_update(job);
  advance(job);
}

void Engine::interrupt(Job& job, std::string_view cause) {
  Failure failure{Kind::kInterrupted, std::string(cause)};
  note_failure(job, failure);
  if (job.options->rerun == false || (!job.durable && (job.output_seen || shutting_down_))) {
    fail(job, std::move(failure));
    return;
  }
  set_state(job, State::kQueued);
  if (job.durable) store_update(job);
  advance(job);
}

}  // namespace jobmill::engine
