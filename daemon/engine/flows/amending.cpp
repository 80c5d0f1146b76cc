#include "flows/amending.hpp"

#include "base/text.hpp"

namespace jobmill::engine {
namespace {

bool has_checkpoint(const Job& job) {
  const Extras* extras = job.find_extras();
  return extras != nullptr && (!extras->checkpoint.empty() || extras->story.checkpoint_bytes > 0);
}

}  // namespace

Amended Amending::amend(const Authority& authority, Job& job, const Amendment& amendment) {
  intake_.check_accepting(job.is_durable());
  Options options = *job.options;
  if (amendment.priority) options.priority = amendment.priority;
  const bool moves_start = amendment.delay || amendment.at;
  if (moves_start) {
    options.delay = amendment.delay;
    options.at = amendment.at;
  }
  if (amendment.args) {
    if (job.brood() != nullptr || has_checkpoint(job)) {
      throw Error(Reason::kConflict,
                  "the job has children or a checkpoint that go with its arguments; cancel it, and "
                  "submit another");
    }
    const Proposal::Gains gains = Proposal::gains_of(options);
    intake_.check(authority, {job.lane->task.name, *amendment.args, options, gains, true},
                  job.is_durable());
  }
  JobPointer changed = remake(job, amendment.args, options);
  if (!take_aside(job)) {
    const char* cause = job.phase == Phase::kSent && job.state != State::kRunning
                            ? "is with the cluster"
                            : "is running, or about to end";
    throw Error(Reason::kConflict, fmt::format("the job {} {}, so it cannot be updated",
                                               quoted_name(job.request_id()), cause));
  }
  std::optional<WallTime> due = amendment.at;
  if (amendment.delay) {
    due = parts_.time.wall + std::chrono::ceil<WallTime::duration>(*amendment.delay);
  }
  return replace(job, std::move(changed), due);
}

// One that has made an attempt may have a checkpoint or children that go with its old arguments.
std::optional<Amended> Amending::put_off(Job& job, std::string_view args, Duration debounce) {
  if (!parts_.stores_in_shutdown) intake_.check_accepting(false);
  intake_.check_storage();
  if (job.attempts > 0) return std::nullopt;
  Options options = *job.options;
  options.debounce = debounce;
  options.delay.reset();
  options.at.reset();
  JobPointer changed = remake(job, args, options);
  if (!take_aside(job)) return std::nullopt;
  if (options.expires) job.extras().story.retried = parts_.time.wall;
  return replace(job, std::move(changed), Admission::due_time(options, parts_.time.wall));
}

JobPointer Amending::remake(const Job& job, std::optional<std::string_view> args,
                            const Options& options) {
  invariant(job.is_accepted(), "only an accepted job is changed");
  Job::Draft draft{job.name(), job.call(), job.tenure};
  if (!args && job.args_are_apart) {
    draft.args_apart_size = job.args_size;
  } else {
    draft.args = args.value_or(job.args());
  }
  JobPointer changed = admission_.make(*job.lane, draft, options);
  if (args) admission_.check_growth(job, *changed);
  return changed;
}

// Leaves the job in Phase::kWaiting. False if it is too late for that.
bool Amending::take_aside(Job& job) {
  if (job.phase == Phase::kFinishing || job.is_cancelled) return false;
  if (job.phase == Phase::kSent) return attempts_.recall(job);
  if (job.phase == Phase::kQueued) parts_.phases.transition(job, Phase::kWaiting);
  return true;
}

Amended Amending::replace(Job& job, JobPointer changed, std::optional<WallTime> due) {
  std::shared_ptr<const std::string> args_apart =
      changed->cargo() != nullptr ? changed->cargo()->args : nullptr;
  if (due) job.details().ready_at = *due;
  parts_.timers.clear(job);
  drop_cargo(job);
  if (job.requester != nullptr) job.requester->replace(job, *changed);
  Job& amended = parts_.table.replace(job, std::move(changed));
  Admission::move_charges(amended);
  parts_.phases.set_state(amended, State::kWaiting);
  if (!amended.is_durable()) {
    parts_.agenda.add(amended);
    return {amended};
  }
  ++amended.extras().unstored_amendments;
  amended.recharge();
  return {amended, parts_.journal.add_amendment(amended, std::move(args_apart))};
}

}  // namespace jobmill::engine
