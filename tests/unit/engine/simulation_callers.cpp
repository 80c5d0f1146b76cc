// The events that come from clients, schedules and other hosts.
#include "simulation.hpp"

namespace jobmill::engine::simulation {

Options Simulation::some_options() {
  Options options{.priority = below(3), .retries = below(3), .rerun = !one_in(3)};
  options.remote = one_in(6);
  options.needs = some_needs();
  if (one_in(4)) options.timeout = std::chrono::seconds(1 + below(3));
  if (one_in(6)) {
    options.delay = std::chrono::seconds(below(5));
  } else if (one_in(10)) {
    options.at = engine_->wall() + std::chrono::seconds(below(5) - 1);
  }
  if (!options.remote && one_in(6)) options.expires = std::chrono::seconds(1 + below(6));
  if (!options.remote) options.key = some_key();
  if (one_in(5)) options.unique_key = std::to_string(below(2));
  for (const Trigger trigger : {kOnSuccess, kOnFailure, kOnFinish}) {
    if (!one_in(trigger == kOnFinish ? 6 : 20)) continue;
    Blueprint callback{std::string(pick(kTasks)), "{}"};
    if (one_in(4)) callback.options.unique_key = std::to_string(below(2));
    callback.options.needs = some_needs();
    callback.options.key = some_key();
    options.callbacks[trigger] = std::make_shared<Blueprint>(std::move(callback));
  }
  return options;
}

Needs Simulation::some_needs() {
  Needs needs;
  if (one_in(5)) needs.set("cpus", 0.5 * below(5));
  if (one_in(5)) needs.set("gpu", 1 + below(2));
  return needs;
}

std::string Simulation::some_key() { return one_in(2) ? std::to_string(below(2)) : ""; }

// Each is different, and some are long enough to show in the heap.
std::string Simulation::some_text() {
  return std::to_string(++last_number_) + std::string(one_in(3) ? below(kSmallQueue / 8) : 0, '0');
}

void Simulation::submit() {
  constexpr std::array kTenures{Tenure::kAttached, Tenure::kAttached, Tenure::kDurable,
                                Tenure::kDetached};
  Options options = some_options();
  const std::string name = one_in(3) ? "job-" + std::to_string(++last_number_) : "";
  const std::string args = some_text();
  Submission submission{.user = static_cast<UserId>(below(2)),
                        .task = pick(kTasks),
                        .request_id = name,
                        .args = args,
                        .options = &options,
                        .tenure = pick(kTenures)};
  if (one_in(2)) submission.admit_timeout = std::chrono::seconds(below(2));
  while (one_in(4)) add_prerequisite(submission, options.after);
  while (one_in(8)) add_prerequisite(submission, options.after_finished);
  const auto holder = engine_->find_by_key(submission.user, submission.task, options.unique_key);
  if (holder) sight("a key in use");
  if (!holder || debounce(*holder, submission)) enter(submission);
}

// Gives whether the submission is to follow the job that has its key.
bool Simulation::debounce(JobView holder, Submission& submission) {
  const bool are_durable = holder.is_durable() && submission.tenure != Tenure::kAttached;
  if (!are_durable || !holder.is_accepted()) return false;
  const Serial serial = holder.serial();
  try {
    if (engine_->put_off(holder, submission.args, 1s)) {
      fates_[serial].latest_args = submission.args;
      sight("a job put off");
      return false;
    }
  } catch (const Error&) {
    return false;
  }
  submission.options->after_finished.push_back(holder.request_id());
  submission.prerequisites.push_back({serial});
  sight("a trigger during a run");
  return true;
}

void Simulation::amend() {
  const auto job = some_job();
  if (!job || !job->is_accepted() || is_guest(job->route())) return;
  const std::string args = some_text();
  Amendment amendment;
  if (one_in(2)) amendment.priority = below(3);
  if (one_in(2)) amendment.delay = std::chrono::seconds(below(2));
  if (one_in(2)) amendment.args = args;
  try {
    const Amended amended = engine_->amend(authority_, *job, amendment);
    if (amendment.args) fates_[amended.job.serial()].latest_args = args;
    sight("an update");
  } catch (const Error&) {
    sight("a refused update");
  }
}

void Simulation::add_prerequisite(Submission& submission, std::vector<std::string>& ids) {
  if (one_in(4)) {
    const auto finished = some_finished_job();
    if (!finished) return;
    ids.push_back(disk_.rows().at(*finished).record.request_id());
    submission.prerequisites.push_back(disk_.as_prerequisite(*finished));
    return;
  }
  const auto other = some_job();
  if (!other || is_guest(other->route())) return;
  if (submission.tenure != Tenure::kAttached && !other->is_durable()) return;
  ids.push_back(other->request_id());
  submission.prerequisites.push_back({other->serial()});
}

// A guest may have the request_id of a job of ours.
void Simulation::submit_guest() {
  const auto namesake = some_job();
  const std::string name = namesake ? namesake->request_id() : "guest";
  Options options{.needs = some_needs()};
  if (one_in(4)) options.timeout = 1s;
  Guest guest{one_in(2), static_cast<std::uint32_t>(below(3)), one_in(4) ? "[1]" : ""};
  Submission submission{.user = static_cast<UserId>(below(2)),
                        .task = pick(kTasks),
                        .request_id = name,
                        .args = "{}",
                        .options = &options,
                        .admit_timeout = 0s,
                        .guest = &guest};
  enter(submission);
}

void Simulation::enter(Submission& submission) {
  const Serial serial = engine_->next_serial();
  std::vector<Serial> needed;
  needed.reserve(submission.prerequisites.size());
  for (const Prerequisite& each : submission.prerequisites) needed.push_back(each.serial);
  ClientHandle& client = pick(callers_).handle;
  try {
    const JobView job = engine_->submit(authority_, client, submission);
    fates_[serial].acknowledged = job.is_accepted();
    prerequisites_[serial] = std::move(needed);
    check_was_permitted(job);
    if (!job.is_parked()) {
      check_had_room(job);
    } else {
      sight("a parked job");
      fates_[serial].came_late = true;
      engine_->observe(job);  // to hear of its refusal after its caller has gone
    }
  } catch (const Error&) {
    EXPECT_EQ(engine_->next_serial(), serial) << "a refusal left a job behind";
  }
}

std::optional<Serial> Simulation::some_finished_job() {
  const auto& rows = disk_.rows();
  if (rows.empty()) return std::nullopt;
  const int age = below(std::min<std::size_t>(rows.size(), 20));
  const auto& [serial, row] = *std::next(rows.rbegin(), age);
  return is_finished(row.record.state) ? std::optional(serial) : std::nullopt;
}

void Simulation::retry() {
  const auto serial = some_finished_job();
  if (!serial || disk_.state_of(*serial) == State::kSucceeded) return;
  const bool is_in_memory = engine_->find(*serial).has_value();
  try {
    const JobView job = engine_->reopen(authority_, disk_.load(*serial));
    EXPECT_FALSE(is_in_memory) << "a job was reopened twice";
    check_was_permitted(job);
    engine_->observe(job);
    fates_[*serial] = {.was_reopened = true, .came_late = true};
    sight("a reopened job");
  } catch (const Error&) {
    EXPECT_EQ(engine_->find(*serial).has_value(), is_in_memory) << "a refusal left a job behind";
  }
}

void Simulation::run_schedule() {
  const std::string name = "schedule-" + std::to_string(below(2));
  const Blueprint blueprint{std::string(pick(kTasks)), some_text(), "", some_options()};
  const bool is_running = engine_->chain_is_running(0, name);
  try {
    const auto job = engine_->run_schedule(authority_, 0, name, blueprint);
    sight(job ? "a schedule's run" : "a skipped run");
    if (!job) return;
    EXPECT_FALSE(is_running) << "two runs of a schedule overlap";
    check_was_permitted(*job);
    engine_->mark_schedule({.name = name, .last_job = job->serial()});
  } catch (const Error& error) {
    EXPECT_NE(error.reason(), Reason::kQueueFull) << "a schedule's run needs no room";
  }
}

void Simulation::cancel() {
  const auto job = some_job();
  if (!job) return;
  if (one_in(4)) {
    engine_->cancel_if_unstarted(*job);
  } else {
    engine_->cancel(*job);
  }
}

void Simulation::give_input() {
  if (const auto job = some_job()) {
    engine_->give_input(*job, {some_text(), one_in(4), ++last_number_});
  }
}

void Simulation::stall() { pick(callers_).handle.set_stalled(one_in(3)); }

void Simulation::reconnect() {
  callers_.erase(std::next(callers_.begin(), below(callers_.size())));
  callers_.emplace_back(*this);
}

}  // namespace jobmill::engine::simulation
