// The promises that are checked as the engine speaks, and after every event.
#include <algorithm>

#include "base/text.hpp"
#include "simulation.hpp"

namespace jobmill::engine::simulation {
namespace {

bool is_in_lane(JobView job, const LaneFigures& lane) {
  return &job.task() == lane.task && job.user() == lane.user && job.route() == lane.route;
}

}  // namespace

void Simulation::Caller::on_detached(JobView job) {
  EXPECT_TRUE(world.disk_.has(job.serial())) << "it was acknowledged before it was on disk";
  world.fates_[job.serial()].acknowledged = true;
}

void Simulation::Caller::on_output(JobView job, std::uint64_t seq, std::string_view /*data*/) {
  Fate& fate = world.fates_[job.serial()];
  ++fate.last_seq;
  EXPECT_EQ(seq, fate.last_seq) << "a piece of output was lost or repeated";
}

void Simulation::on_outcome(JobView job, const Outcome& outcome) {
  Fate& fate = fates_[job.serial()];
  EXPECT_FALSE(fate.refused) << "an outcome after a refusal";
  EXPECT_FALSE(fate.outcome) << "a second outcome";
  fate.outcome = outcome.state;
  EXPECT_TRUE(outcome.state != State::kSucceeded || fate.runs > 0) << "it succeeded without a run";
  EXPECT_EQ(outcome.state == State::kFailed, outcome.failure != nullptr);
  if (job.is_durable()) {
    EXPECT_EQ(disk_.state_of(job.serial()), outcome.state) << "it was shown before it was on disk";
  }
  if (outcome.failure != nullptr) sight(name_of(outcome.failure->kind));
}

void Simulation::on_refused(JobView job, const Error& error) { note_refusal(job, error); }

void Simulation::note_refusal(JobView job, const Error& error) {
  const Serial serial = job.serial();
  if (error.reason() == Reason::kLeftBehind) {
    EXPECT_TRUE(disk_.is_open(serial)) << "a job went on without its client, and is not on disk";
    return;
  }
  Fate& fate = fates_[serial];
  EXPECT_FALSE(fate.acknowledged) << "it was refused after it was acknowledged";
  EXPECT_EQ(fate.runs, 0U) << "it was refused after it ran";
  EXPECT_FALSE(disk_.is_open(serial)) << "it was refused, and is on disk";
  fate.refused = true;
  if (disk_.has(serial)) fate.outcome = disk_.state_of(serial);  // it was being reopened
  if (error.reason() == Reason::kStorage) sight("a refusal by the store");
}

void Simulation::on_input_taken(JobView job, std::uint64_t receipt) {
  Fate& fate = fates_[job.serial()];
  EXPECT_GT(receipt, fate.last_receipt) << "input was taken twice, or out of order";
  fate.last_receipt = receipt;
  sight("input");
}

void Simulation::on_attempt_failed(JobView job, const Failure& failure) {
  EXPECT_FALSE(fates_[job.serial()].outcome) << "an attempt failed after the job's end";
  EXPECT_EQ(failure.attempt, job.attempts());
}

void Simulation::settle() {
  for (FakeRunner& runner : runners_) runner.order_of_sending.clear();
  engine_->settle();
  engine_->audit();
  const std::vector<JobView> jobs = all_jobs();
  const std::set<Serial> sent = check_attempts();
  check_shares();
  check_keys_and_chains(jobs);
  const bool has_settled = engine_->next_deadline() > engine_->now();
  if (!has_settled || engine_->is_shutting_down()) return;
  check_none_waits_for_nothing(jobs, sent);
  check_cancels_reach_trees(jobs);
}

void Simulation::come_to_rest() {
  constexpr int kMostRounds = 200;
  for (int round = 0; round < kMostRounds; ++round) {
    settle();
    if (engine_->next_deadline() > engine_->now()) return;
  }
  ADD_FAILURE() << "the engine asks for round after round, though nothing happens";
}

// Gives the jobs that are in an executor.
std::set<Serial> Simulation::check_attempts() {
  std::set<Serial> sent;
  std::size_t narrow = 0;
  for (const FakeRunner& runner : runners_) {
    EXPECT_EQ(runner.handle.slots_in_use(), runner.attempts.size());
    EXPECT_TRUE(runner.role != Role::kQuarantine || runner.attempts.size() <= 1)
        << "a suspect has company";
    const bool may_get_jobs = runner.role != Role::kNone && !engine_->is_shutting_down();
    EXPECT_TRUE(may_get_jobs || runner.order_of_sending.empty()) << "a job was sent too late";
    if (runner.has_stuck_job) sight("an abandoned attempt");

    for (const auto& [slot, attempt] : runner.attempts) {
      if (attempt.recalled) continue;
      EXPECT_TRUE(sent.insert(attempt.serial).second) << "two attempts overlap";
      if (attempt.task == "narrow" && runner.place == FakeRunner::Place::kHere) ++narrow;
    }
  }
  EXPECT_LE(narrow, kConcurrency);
  return sent;
}

// An abandoned attempt counts for as long as its runner has it.
void Simulation::check_shares() {
  double cpus = 0;
  std::set<std::string_view> gpus;
  for (const FakeRunner& runner : runners_) {
    for (const auto& [slot, attempt] : runner.attempts) {
      if (attempt.recalled) continue;
      for (const std::string_view line : split(attempt.shares, '\n')) {
        const std::string_view value = line.substr(line.find('=') + 1);
        if (line.starts_with("cpus=")) cpus += std::stod(std::string(value));
        if (!line.starts_with("gpu=")) continue;
        for (const std::string_view item : split(value, ',')) {
          EXPECT_TRUE(gpus.insert(item).second) << "two attempts have one item";
        }
      }
    }
  }
  EXPECT_LE(cpus, kCores);
}

// For an attempt that is starting.
void Simulation::check_key_limits(JobView job, const FakeRunner::Attempt& attempt) {
  const std::string& key = job.options().key;
  const KeyPolicy& limits = job.task().policy.per_key;
  if (key.empty() || !limits.has_limits()) return;
  const auto has_same_key = [&](JobView other) {
    if (other.serial() == job.serial() || other.user() != job.user()) return false;
    return &other.task() == &job.task() && other.options().key == key;
  };
  for (const FakeRunner& runner : runners_) {
    for (const auto& [slot, other] : runner.attempts) {
      const auto rival = other.recalled ? std::nullopt : engine_->find(other.serial);
      EXPECT_FALSE(rival && has_same_key(*rival)) << "two jobs of one key run at once";
    }
  }
  if (!limits.is_ordered) {
    Instant& last = last_starts_of_keys_[{job.user(), key}];
    EXPECT_GE(*attempt.started - last, kKeyInterval - 5ms) << "a key's rate was exceeded";
    last = *attempt.started;
    return;
  }
  for (const JobView other : all_jobs()) {
    if (!has_same_key(other) || !fates_[other.serial()].acknowledged) continue;
    const bool came_first = other.serial() < job.serial() && !fates_[other.serial()].came_late;
    EXPECT_FALSE(came_first) << "a job overtook an earlier one of its key";
    sight("a job behind another of its key");
  }
}

void Simulation::check_keys_and_chains(const std::vector<JobView>& jobs) {
  for (const JobView job : jobs) {
    const std::string& key = job.options().unique_key;
    if (!key.empty() && !job.is_ending() && !is_told_to_stop(job)) {
      const auto holder = engine_->find_by_key(job.user(), job.task().name, key);
      ASSERT_TRUE(holder) << "a key was forgotten";
      const bool follows_it = !holder->options().after_finished.empty();
      EXPECT_TRUE(holder->serial() == job.serial() || follows_it) << "two jobs have one key";
    }
    if (!job.name().empty()) {
      const auto named = engine_->find(job.user(), job.name());
      EXPECT_NE(named && named->serial() == job.serial(), is_guest(job.route()))
          << "all jobs but guests are found by name";
    }
    const Story* story = job.story();
    if (story != nullptr && !story->schedule.empty()) {
      EXPECT_TRUE(engine_->chain_is_running(0, story->schedule));
    }
  }
}

void Simulation::check_none_waits_for_nothing(const std::vector<JobView>& jobs,
                                              const std::set<Serial>& sent) {
  std::vector<LaneFigures> lanes;
  for (const JobView job : jobs) {
    if (job.state() != State::kQueued || job.is_ending()) continue;
    if (sent.contains(job.serial()) || !has_credit_for(job)) continue;
    if (lanes.empty()) lanes = peek_at_lanes();
    const auto lane =
        std::ranges::find_if(lanes, [job](const auto& each) { return is_in_lane(job, each); });
    EXPECT_NE(lane->holdup, Holdup::kNone) << "a job waits for nothing";
    if (lane->holdup == Holdup::kShare) sight("a job held by its share");
    if (lane->holdup == Holdup::kKey) sight("a job held by its key");
    if (lane->holdup != Holdup::kResource) continue;
    sight("a job held by a resource");
    const std::vector<ResourceFigures> resources = engine_->resource_figures();
    const bool is_any_in_use =
        std::ranges::any_of(resources, [](const auto& each) { return each.in_use > 0; });
    const bool has_two_gpus = resources.size() == 2 && resources.back().total >= 2;
    EXPECT_TRUE(is_any_in_use || !has_two_gpus) << "a job waits for a resource that is free";
  }
}

bool Simulation::has_credit_for(JobView job) const {
  if (job.route() == Route::kRemote) return runners_.front().has_credit();
  const auto group = group_of_task_.find(job.task().name);
  if (group == group_of_task_.end()) return false;
  return std::ranges::any_of(runners_, [&](const Runner& runner) {
    return runner.group_number == group->second && runner.role == Role::kServing &&
           runner.has_credit();
  });
}

// For a job that has just been let in.
void Simulation::check_had_room(JobView job) {
  for (const LaneFigures& lane : peek_at_lanes()) {
    if (!is_in_lane(job, lane)) continue;
    const StateCounts& counts = lane.counts;
    const auto accepted =
        counts[State::kWaiting] + counts[State::kQueued] + counts[State::kRunning];
    EXPECT_LE(accepted + (job.is_accepted() ? 0 : 1), kCapacity);
    EXPECT_TRUE(accepted <= 1 || lane.bytes <= limits_.queue.max_bytes / 2);
  }
}

void Simulation::check_was_permitted(JobView job) const {
  EXPECT_TRUE(job.is_durable() || !engine_->is_shutting_down())
      << "an attached job came in during the shutdown";
  for_each_proposal({job.task().name, job.args(), job.options()}, [this](const Proposal& each) {
    EXPECT_NE(each.task, authority_.forbidden) << "a job came in without leave";
  });
}

std::vector<JobView> Simulation::all_jobs() const {
  std::vector<JobView> jobs;
  jobs.reserve(engine_->job_count());
  for (auto job = engine_->next_below(engine_->next_serial()); job; job = engine_->before(*job)) {
    jobs.push_back(*job);
  }
  return jobs;
}

// The engine must not learn of starts this way, or it would never meet one that it has missed.
std::vector<LaneFigures> Simulation::peek_at_lanes() {
  for (FakeRunner& runner : runners_) runner.hides_starts = true;
  std::vector<LaneFigures> lanes = engine_->lane_figures();
  for (FakeRunner& runner : runners_) runner.hides_starts = false;
  return lanes;
}

}  // namespace jobmill::engine::simulation
