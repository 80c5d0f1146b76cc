#include "flows/waiting.hpp"

#include <cmath>

namespace jobmill::engine {
namespace {

constexpr std::size_t kErrorsKept = 20;

}  // namespace

void Waiting::accept(Job& job) {
  parts_.phases.transition(job, Phase::kWaiting);
  // Its client hears of such a job only with its outcome, since any other state would be untrue.
  if (job.rare && (job.is_cancelled() || Dependencies::failure_of(job))) {
    parts_.agenda.add(job.serial);
    return;
  }

  if (is_orphaned(job)) {
    parts_.agenda.add(job.serial);
  } else if (!must_wait(job)) {
    enqueue(job);
  } else if (parts_.phases.is_of_interest(job)) {
    parts_.observer.on_state(job);
  }
  if (job.tenure == Tenure::kDetached && job.requester != nullptr) {
    job.requester->client.on_detached(job);
    job.requester->detach(job);
  }
}

void Waiting::advance(Job& job) {
  invariant(job.phase == Phase::kWaiting, "only a waiting job advances");
  if (job.is_cancelled()) {
    outcomes_.finish(job, {State::kCancelled});
  } else if (is_orphaned(job)) {
    const char* cause = parts_.is_shutting_down ? "the daemon stopped before the job could run"
                                                : "its task was removed before the job could run";
    outcomes_.fail(job, {Kind::kInterrupted, cause});
  } else if (auto failure = Dependencies::failure_of(job)) {
    outcomes_.fail(job, std::move(*failure));
  } else if (must_wait(job)) {
    parts_.phases.set_state(job, State::kWaiting);
  } else {
    enqueue(job);
  }
}

void Waiting::on_due(Job& job) {
  job.rare->history.due.reset();
  advance(job);
}

bool Waiting::is_orphaned(const Job& job) const {
  return !job.is_durable() && (parts_.is_shutting_down || job.lane->group == nullptr);
}

// Sets the job's timer if its time has not come.
bool Waiting::must_wait(Job& job) {
  const auto due = job.rare ? job.rare->history.due : std::nullopt;
  if (due && *due > parts_.time.wall && !Timers::is_set(job)) {
    if (due == job.options->at) {
      parts_.timers.set(job, Alarm::kDue, *due);
    } else {
      parts_.timers.set(job, Alarm::kDue, parts_.time.now + (*due - parts_.time.wall));
    }
  }
  return Timers::is_set(job) || Dependencies::are_pending(job) || parts_.stations.is_stuck(job);
}

void Waiting::enqueue(Job& job) {
  if (job.rare && job.state != State::kQueued) job.rare->queued_at = parts_.time.wall;
  Turns::note_queued(job);
  Lane& lane = *job.lane;
  parts_.phases.transition(job, Phase::kQueued,
                           Blame::is_suspect(job) ? &lane.suspects : &lane.ready);
  parts_.phases.set_state(job, State::kQueued);
}

void Waiting::after_failure(Job& job, Failure failure) {
  note_failure(job, failure);
  History& history = job.details().history;
  history.daemon_deaths = 0;
  if (!failure.permanent) ++history.failures;
  const bool has_retry = history.failures <= job.options->retries.value_or(0);
  const bool would_be_lost = parts_.is_shutting_down && !job.is_durable();
  if (failure.permanent || !has_retry || would_be_lost) {
    outcomes_.fail(job, std::move(failure));
    return;
  }
  history.due = parts_.time.wall + std::chrono::ceil<WallTime::duration>(backoff_for(job));
  parts_.phases.set_state(job, State::kWaiting);
  if (job.is_durable()) parts_.journal.add_update(job);
  advance(job);
}

void Waiting::after_interruption(Job& job, std::string_view cause) {
  Failure failure{Kind::kInterrupted, std::string(cause)};
  note_failure(job, failure);
  // Its client could not tell a second attempt's output from more of the first.
  const bool cannot_start_over =
      !job.is_durable() && (job.rare->output_was_seen || parts_.is_shutting_down);
  if (job.options->rerun == false || cannot_start_over) {
    outcomes_.fail(job, std::move(failure));
    return;
  }
  parts_.phases.set_state(job, State::kQueued);
  if (job.is_durable()) parts_.journal.add_update(job);
  advance(job);
}

void Waiting::note_failure(Job& job, Failure& failure) {
  failure.attempt = job.attempts;
  parts_.observer.on_attempt_failed(job, failure);
  auto& errors = job.details().history.errors;
  if (errors.size() == kErrorsKept) errors.erase(errors.begin());
  errors.push_back({.kind = failure.kind, .message = failure.message, .attempt = job.attempts});
}

// It doubles with each failure, less up to half as jitter.
Duration Waiting::backoff_for(const Job& job) {
  constexpr std::uint32_t kMostDoublings = 100;
  const Backoff backoff = job.options->backoff.value_or(Backoff());
  const auto doublings = static_cast<int>(std::min(job.rare->history.failures - 1, kMostDoublings));
  const double full =
      std::min(std::ldexp(to_seconds(backoff.initial), doublings), to_seconds(backoff.max));
  return from_seconds(full * std::uniform_real_distribution(0.5, 1.0)(jitter_));
}

}  // namespace jobmill::engine
