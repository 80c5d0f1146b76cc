#include "flows/core.hpp"

namespace jobmill::engine {

void Core::settle() {
  const std::size_t most_steps = parts.limits.steps_in_round;
  intake.resume_recovered();
  parts.journal.pass_time(parts.time.now);
  parts.timers.fire_due(parts.time, most_steps, [this](const TimerEntry& timer) { fire(timer); });
  stalls.review();
  dispatch.follow_store();
  parts.agenda.work(most_steps, [this](Agenda::Items& items) { take_step(items); });
  while (intake.admit_parked()) continue;
  spawning.review_room();
  waiting.review_keys();

  const std::size_t held_before = parts.ledger.held().memory;
  dispatch.send_all();
  has_freed_room_ = parts.ledger.held().memory < held_before && !parts.lanes.full().empty();
  fetching.plan();
  has_freed_room_ |= spawning.has_parent_to_wake();
}

Instant Core::next_deadline() const {
  const Instant now = parts.time.now;
  if (has_work_left() || parts.timers.next_date() <= parts.time.wall) return now;
  return std::min({parts.timers.next_deadline(), parts.journal.next_deadline(now),
                   parts.keys.next_deadline(now), stalls.next_review(), dispatch.next_deadline()});
}

void Core::fire(const TimerEntry& timer) {
  Job& job = *timer.job;
  if (timer.alarm == Alarm::kAdmitTimeout) {
    outcomes.refuse(job, admission.lack_of_room(job));
  } else if (timer.alarm == Alarm::kTimeout) {
    attempts.check_timeout(job);
  } else if (timer.alarm == Alarm::kKillGrace) {
    attempts.abandon(job);
  } else if (timer.alarm == Alarm::kExpiry && job.phase == Phase::kSent) {
    attempts.check_expiry(job);
  } else if (timer.alarm == Alarm::kExpiry) {
    waiting.expire(job);
  } else {
    waiting.on_due(job);
  }
}

void Core::take_step(Agenda::Items& items) {
  if (!items.to_cancel.empty()) {
    Job* job = parts.table.find(items.to_cancel.front());
    items.to_cancel.pop_front();
    if (job != nullptr) control.cancel(*job);
  } else if (!items.jobs.empty()) {
    Job* job = parts.table.find(items.jobs.front());
    items.jobs.pop_front();
    if (job != nullptr && job->phase == Phase::kWaiting) waiting.advance(*job);
  } else if (items.tidings.front().edges.empty()) {
    items.tidings.pop_front();
  } else {
    parts.dependencies.tell_next(items.tidings.front());
  }
}

}  // namespace jobmill::engine
