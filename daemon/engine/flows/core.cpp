#include "flows/core.hpp"

namespace jobmill::engine {

void Core::settle() {
  intake.resume_recovered();
  parts.journal.pass_time(parts.time.now);
  while (const auto timer = parts.timers.take_due(parts.time)) fire(*timer);

  // A job that ends in one of these steps can free room or wake others, so go round again.
  bool may_go_further = true;
  while (may_go_further) {
    while (intake.admit_parked()) continue;
    const std::size_t charged_before = parts.ledger.queue().charges();
    advance_agenda();
    dispatch.follow_store();
    dispatch.send_all();
    const bool has_freed_room = parts.ledger.queue().charges() < charged_before;
    may_go_further = has_freed_room || !parts.agenda.empty();
  }
}

Instant Core::next_deadline() const {
  const Instant now = parts.time.now;
  return std::min({parts.timers.next_deadline(), parts.journal.next_deadline(now),
                   Turns::next_rate_opening(parts.lanes, now), dispatch.next_deadline()});
}

void Core::fire(const TimerEntry& timer) {
  Job& job = *timer.job;
  switch (timer.alarm) {
    case Alarm::kAdmitTimeout:
      outcomes.refuse(job, admission.queue_full(*job.lane));
      break;
    case Alarm::kDue:
      waiting.on_due(job);
      break;
    case Alarm::kTimeout:
      attempts.check_timeout(job);
      break;
    case Alarm::kKillGrace:
      attempts.abandon(job);
      break;
  }
}

void Core::advance_agenda() {
  if (parts.agenda.empty()) return;
  for (const Serial serial : parts.agenda.take()) {
    Job* job = parts.table.find(serial);
    if (job != nullptr && job->phase == Phase::kWaiting) waiting.advance(*job);
  }
}

}  // namespace jobmill::engine
