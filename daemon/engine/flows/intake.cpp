#include "flows/intake.hpp"

#include <fmt/format.h>

#include <boost/smart_ptr/make_shared.hpp>

#include "base/text.hpp"

namespace jobmill::engine {
namespace {

Proposal::Gains gains_of(const Options& options, const Guest* guest) {
  const bool is_given_some = guest != nullptr && !guest->prerequisites_json.empty();
  return is_given_some ? Proposal::Gains::kPrerequisites : Proposal::gains_of(options);
}

Route route_of(const Submission& submission) {
  if (submission.guest == nullptr) return Admission::route_of(*submission.options);
  return submission.guest->is_our_own ? Route::kReturning : Route::kGuest;
}

// Since it was last opened.
bool has_begun(const Record& record) {
  if (record.state != State::kWaiting) return true;
  return record.history &&
         (record.history->failures > 0 || record.history->awaits != Awaits::kNothing);
}

void check_fits_cluster(const Options& options, const TaskPolicy& policy) {
  if (options.expires || policy.defaults.expires) {
    throw Error("a cluster job cannot have 'expires', since it cannot be taken back from a host");
  }
  if (!options.key.empty() && policy.per_key.has_limits()) {
    throw Error(
        "a cluster job cannot have a 'key' under 'per_key', since hosts start jobs on their own");
  }
}

}  // namespace

void Intake::check_accepting(bool durable) const {
  if (parts_.is_shutting_down) {
    throw Error(Reason::kShuttingDown,
                "the daemon is stopping; send the job again once it is back");
  }
  if (durable) check_storage();
}

void Intake::check_storage() const {
  const std::string& error = parts_.journal.error();
  if (!error.empty()) throw Error(Reason::kStorage, error);
}

void Intake::check(const Authority& authority, const Proposal& job, bool is_durable) {
  check_job(authority, job);
  if (is_durable || job.options.has_callbacks()) check_storage();
}

void Intake::check_job(const Authority& authority, const Proposal& job) {
  for_each_proposal(job, [&](const Proposal& each) {
    const Task* task = parts_.lanes.find_task(each.task);
    authority.permit(each, task);
    if (each.options.remote) {
      check_fits_cluster(each.options, parts_.lanes.task(each.task).policy);
      return;  // its needs are for its host to meet
    }
    for (const Need& need : each.options.needs) {
      // One that was accepted before, maybe elsewhere, may need none of what is unknown here.
      if (need.amount > 0 || !each.may_wait_for_task) check_need(need, parts_.resources.supplies());
    }
  });
}

Job& Intake::submit(const Authority& authority, Requester& requester, Submission& submission) {
  Options& options = *submission.options;
  const bool is_durable = submission.tenure != Tenure::kAttached;
  if (!is_durable || !parts_.stores_in_shutdown) check_accepting(false);
  check(authority,
        {submission.task, submission.args, options, gains_of(options, submission.guest),
         submission.guest != nullptr},
        is_durable);
  Task& task = parts_.lanes.task(submission.task);
  task.policy.complete(options);
  if (submission.guest != nullptr) options.expires.reset();
  if (parts_.awaits_restart && !is_durable && task.policy.rerun_of(options) != Rerun::kFreely) {
    throw Error(Reason::kShuttingDown,
                "the daemon is about to restart, and starts no job that cannot run again; make "
                "the job durable (submit, or --detach), or send it again after the restart");
  }
  Lane& lane = parts_.lanes.lane(submission.user, task, route_of(submission));
  JobPointer made = admission_.make(
      lane, {submission.request_id, submission.call, submission.tenure, submission.args}, options);
  if (Guest* guest = submission.guest) {
    made->attempts = guest->earlier_attempts;
    if (!guest->prerequisites_json.empty()) {
      give_cargo(*made, nullptr, std::move(guest->prerequisites_json));
    }
  }
  admission_.check_size(*made);
  // No job starts any more, so it would wait for room in vain.
  if (parts_.is_shutting_down && !admission_.has_room_at_once(*made)) {
    throw Error(Reason::kShuttingDown,
                "the daemon is stopping and the queue is full; send the job again once it is back");
  }
  if (submission.admit_timeout == Duration::zero() && !admission_.has_room_at_once(*made)) {
    throw admission_.lack_of_room(*made);
  }

  Job& job = admission_.add_new(std::move(made));
  requester.attach(job);
  enter(job, submission.prerequisites, submission.admit_timeout);
  return job;
}

Job& Intake::reopen(const Authority& authority, StoredJob stored) {
  Record& record = stored.record;
  check_accepting(false);
  check(authority,
        {record.task, record.args, *record.options, Proposal::gains_of(*record.options), true},
        true);
  check_reopening(stored);
  if (record.options->has_callbacks()) {  // those ids may have been used by now
    Options options = *record.options;
    options.drop_callback_ids();
    record.options = boost::make_shared<const Options>(std::move(options));
  }

  History history = record.history ? *record.history : History();
  history.failure.reset();
  history.progress.reset();
  history.failures = 0;
  history.daemon_deaths = 0;
  history.is_cancelled = false;
  history.gathers = 0;
  history.awaits = Awaits::kNothing;
  if (record.options->expires) history.retried = parts_.time.wall;
  // A backoff is over, but a time that the job was given still holds.
  history.due = std::min(history.due, Admission::due_time(*record.options, record.created));
  record.history = std::make_shared<const History>(std::move(history));

  Job& job = restore(stored);
  job.is_reopened = true;
  enter(job, stored.prerequisites, std::nullopt);
  return job;
}

void Intake::check_reopening(const StoredJob& stored) {
  const Record& record = stored.record;
  JobTable& table = parts_.table;
  for (std::size_t place = 0; place < record.options->after.size(); ++place) {
    const Prerequisite& needed = stored.prerequisites[place];
    if (needed.state != State::kSucceeded && table.find(needed.serial) == nullptr) {
      throw Error(Reason::kConflict, "its prerequisite " +
                                         quoted_name(record.options->after[place]) +
                                         " has not succeeded; retry that one, unless it is gone");
    }
  }
  const std::optional<Deadline>& expires = record.options->expires;
  const WallTime* last_time = expires ? std::get_if<WallTime>(&*expires) : nullptr;
  if (last_time != nullptr && *last_time <= parts_.time.wall) {
    throw Error(Reason::kConflict, "the time in its 'expires' has passed; submit it anew");
  }

  const Job* rival = table.find(record.user, record.request_id());
  if (rival == nullptr) {
    rival = table.find_by_key(record.user, record.task, record.options->unique_key);
  }
  if (rival != nullptr) {
    throw Error(Reason::kConflict, fmt::format("the unfinished job {} has its id or its unique_key",
                                               quoted_name(rival->request_id())));
  }
  if (record.history && table.chain_is_running(record.user, record.history->schedule)) {
    throw Error(Reason::kConflict, "another run of its schedule has not finished");
  }
}

void Intake::check_schedule(const Authority& authority, const Blueprint& job) {
  check_accepting(true);
  check(authority, {job.task, job.args, job.options}, true);
}

Job* Intake::run_schedule(const Authority& authority, UserId user, const std::string& schedule,
                          const Blueprint& job) {
  check_accepting(false);
  check(authority, {job.task, job.args, job.options, Proposal::Gains::kNothing, true}, true);
  if (parts_.table.chain_is_running(user, schedule)) return nullptr;
  if (parts_.table.find_by_key(user, job.task, job.options.unique_key) != nullptr) return nullptr;
  return &admission_.spawn_run(user, job, schedule);
}

// It was acknowledged once, so no authority is asked, and it does not wait for room.
void Intake::recover(const StoredJob& stored, bool daemon_died) {
  Job& job = restore(stored);
  parts_.dependencies.link(job, stored.prerequisites);
  parts_.phases.transition(job, Phase::kWaiting);
  Admission::charge(job);
  if (Key* key = job.key(); key != nullptr && key->turn == 0 && has_begun(stored.record)) {
    if (key->policy().is_ordered) key->turn = job.serial;
  }
  if (daemon_died) parts_.blame.note_recovered(job.serial);

  const bool was_running_here =
      stored.record.state == State::kRunning && job.lane->route != Route::kRemote;
  const Recovered recovered{job.serial, was_running_here, daemon_died};
  if (job.awaits() == Awaits::kRoom) job.lane->user.awaiting_room.insert(job.serial);
  // If it ended now, its callback could take the key of a job that is still to be recovered. A
  // parent's children are all still to come.
  if (job.options->has_callbacks() || job.brood() != nullptr) {
    to_resume_.push_back(recovered);
  } else {
    resume(job, recovered);
  }
}

void Intake::resume_recovered() {
  if (to_resume_.empty()) return;
  for (const Recovered& recovered : std::exchange(to_resume_, {})) {
    Job* job = parts_.table.find(recovered.serial);
    if (job != nullptr && job->phase == Phase::kWaiting) resume(*job, recovered);
  }
}

void Intake::resume(Job& job, const Recovered& recovered) {
  if (!recovered.was_running_here || job.is_cancelled) {
    waiting_.advance(job);
  } else if (auto verdict = recovered.daemon_died ? Blame::note_daemon_death(job) : std::nullopt) {
    outcomes_.fail(job, std::move(*verdict));
  } else {
    waiting_.after_interruption(job, "the daemon died while the job was running");
  }
}

Job& Intake::restore(const StoredJob& stored) {
  const Record& record = stored.record;
  Lane& lane = parts_.lanes.lane(record.user, parts_.lanes.task(record.task),
                                 Admission::route_of(*record.options));
  const Job::Draft draft{
      .name = record.name, .args = record.args, .args_apart_size = record.args_apart_size};
  JobPointer made = admission_.make(lane, draft, *record.options);
  made->serial = record.serial;
  made->created = record.created;
  made->started = record.started;
  made->attempts = record.attempts;
  if (record.history) made->restore(*record.history);
  if (stored.last_seq > 0) made->details().last_seq = stored.last_seq;
  if (stored.brood) {
    made->extras().brood = std::make_unique<Brood>(parts_.families, *made, *stored.brood);
    made->recharge();
  }
  return parts_.table.add(std::move(made));
}

void Intake::enter(Job& job, const std::vector<Prerequisite>& prerequisites,
                   std::optional<Duration> admit_timeout) {
  // Linking charges the values that the job brings, and those must not keep it out.
  const bool has_room = admission_.has_room_at_once(job);
  parts_.dependencies.link(job, prerequisites);
  if (!prerequisites.empty()) parts_.journal.hurry();
  if (has_room && !parts_.dependencies.has_parked_prerequisite(job)) {
    admit(job);
  } else {
    admission_.park(job, admit_timeout);
  }
}

void Intake::admit(Job& job) {
  admission_.admit(job, job.is_reopened ? Change::Type::kReopen : Change::Type::kAccept);
  if (!job.is_durable()) waiting_.accept(job);
}

// One from each lane, so that the room in a user's share is shared.
bool Intake::admit_parked() {
  std::vector<Lane*>& full = parts_.lanes.full();
  std::erase_if(full, [](Lane* lane) {
    lane->is_listed_as_full = !lane->parked.empty();
    return lane->parked.empty();
  });
  bool moved = false;
  for (Lane* lane : full) {
    JobQueue& parked = lane->parked;
    if (parked.empty() || !admission_.has_room(parked.front())) continue;
    moved = true;
    const std::string& error = parts_.journal.error();
    if (parked.front().is_durable() && !error.empty()) {
      outcomes_.refuse(parked.front(), Error(Reason::kStorage, error));
    } else {
      admit(parked.front());
    }
  }
  return moved;
}

}  // namespace jobmill::engine
