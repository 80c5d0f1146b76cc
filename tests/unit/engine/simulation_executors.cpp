// The events that come from runners, and from the executor of remote jobs.
#include "simulation.hpp"

namespace jobmill::engine::simulation {

void Simulation::work() {
  std::vector<FakeRunner*> busy;
  for (FakeRunner& runner : runners_) {
    if (!runner.attempts.empty()) busy.push_back(&runner);
  }
  if (!busy.empty()) work_in(*pick(busy));
}

// Takes one attempt one step further.
void Simulation::work_in(FakeRunner& runner) {
  const std::uint32_t slot = pick(runner.attempts).first;
  FakeRunner::Attempt& attempt = runner.attempts.at(slot);
  const bool gives_up = attempt.started && attempt.orders.cancel && one_in(2);
  if (attempt.recalled || gives_up) {
    runner.drop(slot);
  } else if (!attempt.started) {
    start(runner, slot);
  } else if (!attempt.runs_code) {
    if (!attempt.awaits_go || attempt.orders.go) run_code(runner, attempt);
  } else if (attempt.orders.hold) {
    runner.handle.blocked(slot, one_in(2));
  } else if (one_in(3)) {
    run_step(runner, slot);
  } else if (!act_as_parent(runner, slot)) {
    end(runner, slot);
  }
}

void Simulation::start(FakeRunner& runner, std::uint32_t slot) {
  constexpr Duration kSlack = 5ms;
  FakeRunner::Attempt& attempt = runner.attempts.at(slot);
  attempt.started = engine_->now();
  if (runner.place == FakeRunner::Place::kRemote) {
    runner.handle.runs_on(slot, "elsewhere");
  } else if (attempt.task == "rated") {
    if (last_rated_start_) {
      EXPECT_GE(engine_->now() - *last_rated_start_, kInterval - kSlack) << "a rate was exceeded";
    }
    last_rated_start_ = engine_->now();
  }
  if (const auto job = runner.handle.job_in(slot)) check_key_limits(*job, attempt);
  if (attempt.awaits_go || one_in(2)) runner.handle.started(slot);
}

void Simulation::run_code(const FakeRunner& runner, FakeRunner::Attempt& attempt) {
  if (attempt.orders.cancel) return;
  attempt.runs_code = true;
  Fate& fate = fates_[attempt.serial];
  ++fate.runs;
  EXPECT_FALSE(fate.refused) << "it ran though it was refused";
  EXPECT_FALSE(fate.outcome) << "it ran after its end";
  const JobView job = engine_->find(attempt.serial).value();
  const Options& options = job.options();
  std::size_t place = 0;
  for (const Serial serial : prerequisites_[attempt.serial]) {
    const Fate& needed = fates_[serial];
    if (options.needs_success_of(place++)) {
      EXPECT_EQ(needed.outcome, State::kSucceeded) << "it ran before its prerequisite";
      sight("a dependent's run");
    } else {
      EXPECT_TRUE(needed.was_reopened || !engine_->find(serial)) << "it ran before the other's end";
      if (needed.outcome == State::kFailed) sight("a run after a failure");
    }
  }
  EXPECT_TRUE(!job.is_durable() || disk_.is_open(job.serial())) << "it ran before it was on disk";
  EXPECT_TRUE(!options.at || *options.at <= engine_->wall()) << "it ran before its time";
  EXPECT_TRUE(!options.has_prerequisites() || !job.prerequisites_json().empty());
  if (job.is_durable()) {
    EXPECT_EQ(attempt.args, disk_.rows().at(job.serial()).record.args) << "its arguments changed";
  }
  EXPECT_EQ(attempt.args, fate.latest_args.value_or(attempt.args)) << "it ran with old arguments";
  if (options.rerun == false && runner.place == FakeRunner::Place::kHere) {
    EXPECT_LE(fate.runs - fate.runs_told_to_end, options.retries.value_or(0) + 1)
        << "it ran again without leave";
  }
  if (runner.role == Role::kQuarantine) sight("a suspect's run");
  for (const Need& need : options.needs) {
    const bool is_due = need.amount > 0 && runner.place == FakeRunner::Place::kHere;
    EXPECT_EQ(attempt.shares.contains(need.name), is_due) << "a share is amiss";
    if (is_due) sight("a run with a share");
  }
  if (is_guest(job.route())) sight("a guest's run");
}

void Simulation::run_step(FakeRunner& runner, std::uint32_t slot) {
  if (one_in(2)) {
    for (int piece = below(4); piece >= 0; --piece) runner.handle.output(slot, "1");
  } else if (runner.place == FakeRunner::Place::kRemote || one_in(4)) {
    runner.handle.progress(slot, {0.5, some_text()});
  } else {
    runner.attempts.at(slot).wants_input = true;
    runner.handle.wants_input(slot);
  }
}

void Simulation::end(FakeRunner& runner, std::uint32_t slot) {
  if (runner.place == FakeRunner::Place::kRemote && one_in(3)) {
    runner.attempts.erase(slot);
    runner.handle.host_lost(slot, {Kind::kInterrupted, "its host is gone", one_in(4)});
    sight("a lost host");
  } else if (one_in(4)) {
    runner.fail(slot, {.message = some_text(), .permanent = one_in(4)});
  } else {
    runner.succeed(slot, std::string(one_in(8) ? kSmallQueue : 1, '1'));
  }
}

void Simulation::crash() {
  Runner& runner = pick(runners_);
  if (runner.place == FakeRunner::Place::kRemote) return;
  Loss loss{{Kind::kCrash}, std::nullopt, one_in(4)};
  if (!runner.attempts.empty() && one_in(2)) loss.culprit = pick(runner.attempts).first;
  lose(runner, loss);
}

void Simulation::lose(Runner& runner, const Loss& loss) {
  runner.handle.lost(loss);
  if (runner.role != Role::kNone) runners_.emplace_back(*this, runner.group_number, runner.role);
  runners_.remove_if([gone = &runner](const FakeRunner& other) { return &other == gone; });
}

// The old runner goes on with the jobs that it has started.
void Simulation::replace() {
  Runner& old = pick(runners_);
  if (old.place == FakeRunner::Place::kRemote || old.role != Role::kServing) return;
  old.set_role(Role::kNone);
  runners_.emplace_back(*this, old.group_number, Role::kServing);
}

void Simulation::claim() {
  const auto job = some_job();
  if (!job || engine_->is_shutting_down()) return;
  const Route route = job->route();
  // An executor claims only a job whose outcome it has, and then needs none of its cargo.
  if (job->args().empty() || job->options().has_prerequisites()) return;
  if (!runners_.front().handle.claim(*job)) return;
  EXPECT_EQ(route, Route::kRemote) << "a job of another group was claimed";
  sight("a claim");
}

void Simulation::reject_next() { pick(runners_).rejects_next = true; }
void Simulation::throttle() { pick(runners_).is_throttled = one_in(2); }

}  // namespace jobmill::engine::simulation
