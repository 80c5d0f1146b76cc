#include "flows/outcomes.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace jobmill::engine {

void Outcomes::fail(Job& job, Failure failure) {
  failure.reruns = job.extras().story.reruns;
  const Failure& kept = job.extras().story.failure.emplace(std::move(failure));
  job.recharge();
  finish(job, {State::kFailed, {}, &kept});
}

void Outcomes::finish(Job& job, const Outcome& outcome) {
  if (job.phase == Phase::kQueued) parts_.phases.transition(job, Phase::kWaiting);
  if (!job.is_durable() && !job.options->has_callbacks()) {
    conclude(job, outcome);
    return;
  }

  drop_cargo(job);
  Record record = job.record();
  record.state = outcome.state;
  record.value = outcome.value;
  record.finished = parts_.time.wall;
  parts_.table.release_key(job);
  parts_.journal.release_output(job);
  parts_.journal.may_split(record.user);
  spawn_callbacks(job, record);
  parts_.phases.transition(job, Phase::kFinishing);
  if (can_wait(job, record)) {
    parts_.journal.hold_finish(std::move(record), parts_.time.now + parts_.limits.outcome_lull);
  } else {
    parts_.journal.add_finish(std::move(record));
  }

  // A failure need not wait for the disk to go on, so a chain takes few commits.
  if (outcome.state != State::kSucceeded) {
    parts_.dependencies.tell_dependents(job, outcome, Dependencies::Whom::kDurable);
  }
}

// Only for a plain success is it simple to tell that nothing depends on it, and that a crash
// meanwhile costs no more than a second run.
bool Outcomes::can_wait(Job& job, const Record& record) const {
  if (parts_.limits.outcome_lull == Duration::zero() || parts_.is_shutting_down) return false;
  if (job.requester != nullptr || parts_.phases.is_of_interest(job)) return false;
  const Options& options = *job.options;
  const bool is_plain = record.state == State::kSucceeded && job.find_extras() == nullptr &&
                        job.family() == nullptr && options.key.empty() &&
                        options.unique_key.empty() && !options.remote;
  return is_plain && HeldOutcomes::can_hold(record) && JobView(job).reruns_freely() &&
         parts_.lanes.full().empty();
}

void Outcomes::spawn_callbacks(Job& job, Record& record) {
  if (!job.options->has_callbacks()) return;
  const auto spawn_if = [&](bool applies, const std::shared_ptr<const Blueprint>& blueprint) {
    if (applies && blueprint) spawn_callback(job, *blueprint, record);
  };
  spawn_if(record.state == State::kSucceeded, job.options->callbacks[kOnSuccess]);
  spawn_if(record.state == State::kFailed, job.options->callbacks[kOnFailure]);
  spawn_if(true, job.options->callbacks[kOnFinish]);
  if (job.story() == nullptr) return;
  const auto history = std::make_shared<History>(record.history ? *record.history : History());
  history->callbacks = job.story()->callbacks;
  record.history = history;
}

void Outcomes::spawn_callback(Job& job, const Blueprint& blueprint, const Record& record) {
  const Job* callback =
      parts_.table.find_by_key(record.user, blueprint.task, blueprint.options.unique_key);
  if (callback == nullptr) callback = &admission_.spawn_callback(record, blueprint);
  job.extras().story.callbacks.push_back(callback->request_id());
  job.recharge();
}

void Outcomes::conclude(Job& job, const Outcome& outcome) {
  invariant(is_finished(outcome.state), "an outcome is a final state");
  parts_.phases.set_state(job, outcome.state);
  Lane& lane = *job.lane;
  if (outcome.state != State::kCancelled) {
    lane.meter.add(parts_.time.now, parts_.time.wall - job.created, outcome.failure != nullptr);
  }
  if (outcome.failure != nullptr) {
    const Failure& failure = *outcome.failure;
    std::string error = fmt::format("{}: {}", name_of(failure.kind), first_line(failure.message));
    lane.last_error.swap(error);
  }

  if (job.requester != nullptr) job.requester->client.on_outcome(job, outcome);
  if (parts_.phases.is_of_interest(job)) parts_.observer.on_outcome(job, outcome);
  parts_.dependencies.tell_dependents(job, outcome);
  if (job.family() != nullptr) tell_parent(job, outcome);
  destroy(job);
}

void Outcomes::tell_parent(const Job& child, const Outcome& outcome) {
  const Job* parent = parts_.table.find(child.family()->parent);
  if (parent == nullptr || parent->brood() == nullptr) return;
  Brood& brood = *parent->brood();
  if (brood.has_dropped_outcomes()) return;
  brood.keep_outcome(child, outcome);
  // Small outcomes take no more than their jobs did, and so cannot be what has filled the share.
  const bool fills_share = outcome.value.size() > kLongestArgsInJob &&
                           parts_.ledger.is_beyond_overdraft(child.lane->user.account);
  if (!fills_share && brood.outcome_bytes() <= kMostOutcomeBytes) return;
  brood.drop_outcomes();
  parts_.agenda.add(*parent);
}

void Outcomes::refuse(Job& job, const Error& error) {
  invariant(!job.is_accepted(), "an accepted job is never refused");
  if (job.requester != nullptr) job.requester->client.on_refused(job, error);
  if (job.is_observed) parts_.observer.on_refused(job, error);
  parts_.dependencies.tell_dependents(job, {State::kCancelled});
  destroy(job);
}

void Outcomes::destroy(Job& job) {
  // Only now, or a crash could have this job run again after the next one.
  if (Key* key = job.key()) {
    key->order.erase(job.serial);
    if (key->turn == job.serial) key->turn = 0;
  }
  if (job.family() != nullptr) parts_.families.remove(job);
  if (job.awaits() == Awaits::kRoom) job.lane->user.awaiting_room.erase(job.serial);
  parts_.phases.transition(job, Phase::kGone);
  if (job.requester != nullptr) job.requester->detach(job);
  parts_.table.destroy(job);
}

}  // namespace jobmill::engine
