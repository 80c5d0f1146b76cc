#include "flows/reports.hpp"

namespace jobmill::engine {

// Any report shows that the job has started. Null for a job that has left the slot.
Job* Reports::running_job(Station& station, std::uint32_t slot) {
  invariant(station.in_use(slot), "an executor reports only on slots that are in use");
  Job* job = station[slot].job;
  if (job != nullptr && job->state != State::kRunning) attempts_.note_start(*job, parts_.time.now);
  return job;
}

void Reports::started(Station& station, std::uint32_t slot) {
  Job* job = running_job(station, slot);
  if (job == nullptr || !job->is_durable() || station.abilities.applies_limits) return;
  if (station[slot].awaits_go) {
    attempts_.journal_start(*job);
  } else {
    parts_.journal.note_start(*job, parts_.time.now);
  }
}

void Reports::output(Station& station, std::uint32_t slot, std::string_view data) {
  Job* job = running_job(station, slot);
  if (job == nullptr) return;
  Details& details = job->details();
  ++details.last_seq;
  if (job->is_durable()) parts_.journal.add_output(*job, data, parts_.time.now);
  if (job->requester == nullptr) return;
  job->requester->client.on_output(*job, details.last_seq, data);
}

void Reports::progress(Station& station, std::uint32_t slot, Progress progress) {
  Job* job = running_job(station, slot);
  if (job == nullptr) return;
  progress.fraction = progress.fraction > 0 ? std::min(progress.fraction, 1.0) : 0;
  if (job->requester != nullptr && !job->requester->is_stalled) {
    job->requester->client.on_progress(*job, progress);
  }
  job->extras().story.progress = std::move(progress);
  job->recharge();
}

void Reports::blocked(Station& station, std::uint32_t slot, bool holds_thread) {
  Job* job = running_job(station, slot);
  if (job == nullptr) return;
  attempts_.note_blocked(*job, holds_thread);
  stalls_.note_blocked(*job);
}

void Reports::wants_input(Station& station, std::uint32_t slot) {
  Job* job = running_job(station, slot);
  if (job == nullptr) return;
  station[slot].wants_input = true;
  attempts_.pass_input(*job);
}

// Frees the slot. Gives the job in Phase::kWaiting, unless how the attempt ended no longer matters.
Job* Reports::end_attempt(Station& station, std::uint32_t slot, std::string_view hint) {
  Job* job = running_job(station, slot);
  if (job == nullptr) {
    attempts_.release_stuck(station[slot]);
    station.free(slot);
    return nullptr;
  }
  const Stop stop = station[slot].stop;
  attempts_.leave(*job);
  station.free(slot);
  ++station.ended_since_reorder;
  if (stop == Stop::kNone) return job;
  // Even a success counts for nothing: a task that saw cancelled() may have given up half way.
  attempts_.end_stopped(*job, stop, hint);
  return nullptr;
}

std::optional<RunId> Reports::run_in(Station& station, std::uint32_t slot) {
  const Job* job = running_job(station, slot);
  if (job == nullptr) return std::nullopt;
  return RunId{job->serial, station[slot].run_number};
}

void Reports::succeeded(Station& station, std::uint32_t slot, std::string_view value) {
  const std::unique_ptr<Verdict> verdict = take_verdict(station, slot);
  Job* job = end_attempt(station, slot);
  if (job == nullptr || (verdict && follow(*verdict, *job))) return;
  if (verdict && verdict->value) value = *verdict->value;
  // A commit that can never fit would hold up all the later ones.
  const std::size_t most = parts_.ledger.limits().max_disk / 8;
  if (job->is_durable() && value.size() > most) {
    const std::string limit = "an eighth of queue.max_disk (" + format_size(most) + ")";
    waiting_.after_failure(*job, {Kind::kTooLarge, "its value is larger than " + limit, true});
  } else {
    outcomes_.finish(*job, {State::kSucceeded, value});
  }
}

void Reports::failed(Station& station, std::uint32_t slot, Failure failure) {
  const std::unique_ptr<Verdict> verdict = take_verdict(station, slot);
  Job* job = end_attempt(station, slot, failure.hint);
  if (job == nullptr) return;
  // That is how code ends that has been told to.
  const bool is_orderly = failure.kind == Kind::kException || failure.kind == Kind::kExit;
  if (verdict && is_orderly && follow(*verdict, *job)) return;
  waiting_.after_failure(*job, std::move(failure));
}

std::unique_ptr<Verdict> Reports::take_verdict(Station& station, std::uint32_t slot) {
  Job* job = station.job_in(slot);
  if (job == nullptr || job->verdict() == nullptr) return nullptr;
  std::unique_ptr<Verdict> verdict = std::move(job->extras().verdict);
  job->recharge();
  return verdict;
}

// Gives whether it has settled what becomes of the job.
bool Reports::follow(Verdict& verdict, Job& job) {
  if (verdict.failure) {
    waiting_.after_failure(job, std::move(*verdict.failure));
  } else if (verdict.awaits != Awaits::kNothing) {
    waiting_.suspend(job, verdict.awaits);
  } else {
    return false;
  }
  return true;
}

void Reports::interrupted(Station& station, std::uint32_t slot, std::string_view cause) {
  if (Job* job = end_attempt(station, slot)) waiting_.after_interruption(*job, cause);
}

void Reports::host_lost(Station& station, std::uint32_t slot, Failure failure) {
  Job* job = end_attempt(station, slot);
  if (job == nullptr) return;
  if (auto verdict = Blame::note_host_death(*job)) failure = std::move(*verdict);
  if (failure.permanent) {
    waiting_.after_failure(*job, std::move(failure));
  } else {
    waiting_.after_interruption(*job, failure.message);
  }
}

void Reports::lost(Station& station, const Loss& loss) {
  station.role = Role::kNone;
  const Blame::Scene scene{.is_deliberate = loss.deliberate || !station.abilities.can_be_blamed,
                           .culprit_is_known = loss.culprit && station.in_use(*loss.culprit),
                           .had_one_job = station.slots_in_use() == 1};
  station.for_each_job([&](Job& job) {
    attempts_.refresh(job);
    const std::uint32_t slot = job.slot;
    if (job.state != State::kRunning || station[slot].awaits_go) {
      take_back_unrun(job, station[slot]);
      return;
    }
    const Blame::Verdict verdict = Blame::judge(job, slot == loss.culprit, scene);
    if (verdict == Blame::Verdict::kGuiltyAlone) pardon_suspects(station.group);
    if (verdict == Blame::Verdict::kBystander) {
      interrupted(station, slot, loss.failure.message);
    } else {
      failed(station, slot, loss.failure);
    }
  });
  attempts_.forsake(station);
}

// It had not started, or still waited for its start to be stored, so none of its code has run.
void Reports::take_back_unrun(Job& job, const Attempt& attempt) {
  attempts_.leave(job);
  if (job.state == State::kRunning) {
    if (attempt.resumed_from == Awaits::kNothing) {
      --job.attempts;
    } else {
      job.extras().story.awaits = attempt.resumed_from;
      job.recharge();
    }
    parts_.phases.set_state(job, State::kQueued);
    if (attempt.start_number != 0) parts_.journal.add_update(job);
  }
  waiting_.advance(job);
}

// The culprit is found, so those that fell under suspicion beside it need not run alone.
void Reports::pardon_suspects(const Group& group) {
  const auto pardon_all = [this](JobQueue& suspects) {
    while (!suspects.empty()) {
      Job& job = suspects.front();
      Blame::pardon(job);
      parts_.phases.transition(job, Phase::kWaiting);
      drop_cargo(job);
      parts_.agenda.add(job);
    }
  };
  for (Lane* lane : group.busy) {
    pardon_all(lane->suspects);
    for (auto& [key, line] : lane->lines.all()) {
      if (line.has_suspects) pardon_all(line.waiting);
    }
  }
}

}  // namespace jobmill::engine
