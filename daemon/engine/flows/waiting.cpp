#include "flows/waiting.hpp"

#include <cmath>

#include "parts/holds.hpp"

namespace jobmill::engine {

void Waiting::accept(Job& job) {
  parts_.phases.transition(job, Phase::kWaiting);
  // Its client hears of such a job only with its outcome, since any other state would be untrue.
  if (job.is_cancelled || has_expired(job) || (job.rare && Dependencies::failure_of(job))) {
    parts_.agenda.add(job);
    return;
  }

  if (is_orphaned(job)) {
    parts_.agenda.add(job);
  } else if (!must_wait(job)) {
    enqueue(job);
  } else {
    drop_cargo(job);
    if (parts_.phases.is_of_interest(job)) parts_.observer.on_state(job);
  }
  if (job.tenure == Tenure::kDetached && job.requester != nullptr) {
    job.requester->client.on_detached(job);
    job.requester->detach(job);
  }
}

void Waiting::advance(Job& job) {
  invariant(job.phase == Phase::kWaiting, "only a waiting job advances");
  if (job.is_being_amended()) return;
  if (job.is_cancelled) {
    cancel(job);
  } else if (is_orphaned(job)) {
    const char* cause = parts_.is_shutting_down ? "the daemon stopped before the job could run"
                                                : "its task was removed before the job could run";
    outcomes_.fail(job, {Kind::kInterrupted, cause});
  } else if (auto failure = Dependencies::failure_of(job)) {
    outcomes_.fail(job, std::move(*failure));
  } else if (job.brood() != nullptr && job.brood()->has_dropped_outcomes()) {
    outcomes_.fail(job, outcomes_too_large());
  } else if (has_expired(job)) {
    expire(job);
  } else if (must_wait(job)) {
    drop_cargo(job);
    parts_.phases.set_state(job, State::kWaiting);
  } else {
    if (job.rare && job.state != State::kQueued) job.rare->ready_at = parts_.time.wall;
    enqueue(job);
  }
}

void Waiting::on_due(Job& job) {
  job.rare->ready_at = {};
  advance(job);
}

bool Waiting::is_orphaned(const Job& job) const {
  return !job.is_durable() && (parts_.is_shutting_down || job.lane->group == nullptr);
}

void Waiting::expire(Job& job) {
  const char* cause =
      job.attempts == 0 ? "it expired before it could start" : "it expired before its next attempt";
  outcomes_.fail(job, {Kind::kExpired, cause});
}

// It ends after its tree, so that after a crash the cancel is taken up again.
void Waiting::cancel(Job& job) {
  if (!parts_.families.has_unfinished_descendants(job.serial)) {
    outcomes_.finish(job, {State::kCancelled});
    return;
  }
  parts_.families.cancel_tree(job.serial);
  job.is_cancelled = true;
  if (job.phase == Phase::kQueued) parts_.phases.transition(job, Phase::kWaiting);
  parts_.timers.clear(job);
  drop_cargo(job);
  Phases::forget_consumer(job);
  parts_.phases.set_state(job, State::kWaiting);
  if (job.is_durable()) parts_.journal.add_update(job);
}

void Waiting::suspend(Job& job, Awaits awaits) {
  Phases::forget_consumer(job);
  Story& story = job.extras().story;
  story.awaits = awaits;
  if (awaits == Awaits::kChildren) ++story.gathers;
  if (awaits == Awaits::kRoom) job.lane->user.awaiting_room.insert(job.serial);
  job.recharge();
  parts_.phases.set_state(job, State::kWaiting);
  if (job.is_durable()) parts_.journal.add_update(job);
  advance(job);
}

bool Waiting::is_suspended(const Job& job) const {
  if (job.awaits() == Awaits::kChildren) return parts_.families.has_unfinished_children(job.serial);
  return job.awaits() == Awaits::kRoom && job.lane->user.awaiting_room.contains(job.serial);
}

// Sets the job's timer for whichever comes first: its time, or its expiry.
bool Waiting::must_wait(Job& job) {
  if (!job.can_expire()) return is_held_back(job);
  if (job.rare && job.rare->alarm == Alarm::kExpiry) parts_.timers.clear(job);
  if (!is_held_back(job)) return false;
  if (!Timers::is_set(job) || job.expiry() <= job.rare->ready_at) parts_.timers.set_expiry(job);
  return true;
}

// Sets the job's timer if its time has not come.
bool Waiting::is_held_back(Job& job) {
  if (!job.rare) return parts_.stations.is_stuck(job);
  const bool has_its_values = job.options->has_prerequisites() && !Dependencies::are_pending(job);
  if (has_its_values || job.is_callback()) Phases::note_consumer(job);
  const WallTime due = job.state == State::kWaiting ? job.rare->ready_at : WallTime();
  if (due > parts_.time.wall && !Timers::is_set(job)) {
    const Alarm alarm = job.rare->failures > 0 ? Alarm::kBackoff : Alarm::kDelay;
    if (due == job.options->at) {
      parts_.timers.set_date(job, due);
    } else {
      parts_.timers.set(job, alarm, parts_.time.now + (due - parts_.time.wall));
    }
  }
  if (Timers::is_set(job) || is_suspended(job)) return true;
  return Dependencies::are_pending(job) || parts_.stations.is_stuck(job);
}

void Waiting::enqueue(Job& job) {
  Lane& lane = *job.lane;
  if (job.key() != nullptr && !pass_key(job, *job.key())) {
    keep_back(parts_, job, job.key()->waiting);
  } else if (!job.options->needs.empty() && needs_share(job)) {
    put_in_line(job);
  } else if (Blame::is_suspect(job)) {
    drop_cargo(job);
    parts_.phases.transition(job, Phase::kQueued, &lane.suspects);
  } else if (!needs_cargo(job)) {
    Turns::note_queued(job);
    parts_.phases.transition(job, Phase::kQueued,
                             job.writes_to_store() ? &lane.whole : &lane.attached);
  } else if (has_cargo(job) && has_room_for_cargo(parts_.ledger, job)) {
    put_ahead(job);
  } else {
    drop_cargo(job);
    parts_.phases.transition(job, Phase::kQueued, &lane.unfetched);
  }
  parts_.phases.set_state(job, State::kQueued);
}

// A job that was only taken back, or kept back by something else, keeps its round.
bool Waiting::pass_key(Job& job, Key& key) {
  if (!key.lets_through(job, parts_.time.now)) return false;
  if (job.state == State::kWaiting || job.queue == &key.waiting) job.lane->give_round(job);
  key.last_priority = job.priority;
  return true;
}

void Waiting::review_keys() {
  for (std::size_t steps = 0; steps < parts_.limits.steps_in_round; ++steps) {
    const KeyPointer key = parts_.keys.take_next(parts_.time.now);
    if (!key) return;
    if (key->waiting.empty()) continue;
    Job* next =
        key->policy().is_ordered ? parts_.table.find(key->next_in_order()) : &key->waiting.front();
    // That lists the key again, for the job after it.
    if (next->queue == &key->waiting && key->lets_through(*next, parts_.time.now)) enqueue(*next);
  }
}

void Waiting::put_in_line(Job& job) {
  Lane& lane = *job.lane;
  Line& line = lane.lines.line_for(job, Blame::is_suspect(job), parts_.resources);
  if (!lane.lines.is_listed) parts_.lanes.needy().push_back(&lane);
  lane.lines.is_listed = true;
  // A job that was sent and has not started may have the share that this one should get.
  const bool is_first = line.waiting.empty() || JobQueue::is_ahead(job, line.waiting.front());
  if (is_first && !line.has_suspects) Turns::note_queued(job);
  keep_back(parts_, job, line.waiting);
}

void Waiting::leave_line(Job& job) {
  Lane& lane = *job.lane;
  JobQueue* queue = job.writes_to_store() ? &lane.whole : &lane.attached;
  if (needs_cargo(job)) queue = &lane.unfetched;
  if (Blame::is_suspect(job)) queue = &lane.suspects;
  parts_.phases.transition(job, Phase::kQueued, queue);
}

// A recall takes the cargo of a job with needs, so two of those must not recall each other.
void Waiting::put_ahead(Job& job) {
  if (!needs_share(job)) Turns::note_queued(job);
  job.cargo()->tally.move_to(job.lane->ahead);
  parts_.phases.transition(job, Phase::kQueued, &job.lane->fetched);
}

void Waiting::after_failure(Job& job, Failure failure) {
  note_failure(job, failure);
  Details& details = job.details();
  details.daemon_deaths = 0;
  if (!failure.permanent) ++details.failures;
  const bool has_retry = details.failures <= job.options->retries.value_or(0);
  const bool would_be_lost = parts_.is_shutting_down && !job.is_durable();
  if (failure.permanent || !has_retry || would_be_lost) {
    outcomes_.fail(job, std::move(failure));
    return;
  }
  const Duration wait = failure.retry_after ? *failure.retry_after : backoff_for(job);
  details.ready_at = parts_.time.wall + std::chrono::ceil<WallTime::duration>(wait);
  wait_for_next_attempt(job, State::kWaiting);
}

// A million may be waiting so, and each keeps only what its room was made for. A durable job's
// errors go once they are stored, and an attached one keeps them only within its user's share.
void Waiting::wait_for_next_attempt(Job& job, State state) {
  Story& story = job.extras().story;
  story.progress.reset();
  if (!job.is_durable() && !parts_.ledger.is_within_share(job.lane->user.account)) {
    story.errors = std::vector<FailedAttempt>();
  }
  job.recharge();
  parts_.phases.set_state(job, state);
  if (job.is_durable()) parts_.journal.add_update(job);
  advance(job);
}

void Waiting::after_interruption(Job& job, std::string_view cause) {
  Failure failure{Kind::kInterrupted, std::string(cause)};
  const Rerun rerun = job.lane->task.policy.rerun_of(*job.options);
  if (rerun == Rerun::kWithRetry) {
    after_failure(job, std::move(failure));
    return;
  }
  // Its client could not tell a second attempt's output from more of the first. A guest's output
  // goes out only with its outcome.
  const bool output_was_seen = job.details().last_seq > 0 && !is_guest(job.lane->route);
  const bool cannot_start_over = !job.is_durable() && (output_was_seen || parts_.is_shutting_down);
  if (rerun == Rerun::kNever || cannot_start_over) {
    note_failure(job, failure);
    outcomes_.fail(job, std::move(failure));
    return;
  }
  note_in_story(job, failure);
  parts_.observer.on_rerun(job, failure);
  std::uint8_t& reruns = job.extras().story.reruns;
  if (reruns < UINT8_MAX) ++reruns;
  wait_for_next_attempt(job, State::kQueued);
}

void Waiting::note_failure(Job& job, Failure& failure) {
  note_in_story(job, failure);
  parts_.observer.on_attempt_failed(job, failure);
  ++job.lane->failed_attempts;
}

void Waiting::note_in_story(Job& job, Failure& failure) const {
  Story& story = job.extras().story;
  failure.attempt = job.attempts;
  story.gathers = 0;
  auto& errors = story.errors;
  if (errors.size() == kErrorsKept) errors.erase(errors.begin());
  errors.push_back({job.attempts, failure.kind, failure.message, job.started, parts_.time.wall});
}

// It doubles with each failure, less up to half as jitter.
Duration Waiting::backoff_for(const Job& job) {
  constexpr std::uint32_t kMostDoublings = 100;
  const Backoff backoff = job.options->backoff.value_or(Backoff());
  const auto doublings = static_cast<int>(std::min(job.rare->failures - 1, kMostDoublings));
  const double full =
      std::min(std::ldexp(to_seconds(backoff.initial), doublings), to_seconds(backoff.max));
  return from_seconds(full * std::uniform_real_distribution(0.5, 1.0)(jitter_));
}

}  // namespace jobmill::engine
