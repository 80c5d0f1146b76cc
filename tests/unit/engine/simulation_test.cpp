// Chooses the simulation's events, and runs it for each seed.
#include "simulation.hpp"

namespace jobmill::engine::simulation {

Simulation::Simulation(unsigned seed, Sightings& sightings) : random_(seed), sightings_(sightings) {
  limits_.queue.capacity = kCapacity;
  if (one_in(2)) limits_.queue.max_bytes = kSmallQueue;
  if (one_in(3)) limits_.queue.max_disk = 8 * kSmallQueue;
  if (one_in(2)) limits_.batch_bytes = kKiB;
  if (one_in(2)) limits_.steps_in_round = 2;
  if (one_in(2)) limits_.outcome_lull = 50ms;
  limits_.longest_block = 1s;
  orders_keys_ = one_in(2);
  limits_.max_output = 2 * kBytesPerOutput;
  start_daemon(false);
}

void Simulation::step() {
  struct Event {
    int weight;
    void (Simulation::*happen)();
  };
  using Self = Simulation;
  static constexpr auto kEvents = std::to_array<Event>({
      {70, &Self::submit},
      {10, &Self::submit_guest},
      {16, &Self::retry},
      {6, &Self::run_schedule},
      {10, &Self::cancel},
      {16, &Self::give_input},
      {8, &Self::stall},
      {3, &Self::reconnect},
      {400, &Self::work},
      {14, &Self::crash},
      {4, &Self::replace},
      {10, &Self::claim},
      {2, &Self::reject_next},
      {100, &Self::use_disk},
      {40, &Self::pass_time},
      {6, &Self::pause},
      {4, &Self::reconfigure},
      {2, &Self::kill_daemon},
      {1, &Self::begin_shutdown},
      {30, &Self::continue_shutdown},
      {100, &Self::fetch},
      {4, &Self::await_restart},
      {4, &Self::change_resources},
      {6, &Self::throttle},
      {20, &Self::come_to_rest},
      {16, &Self::amend},
  });
  int total = 0;
  for (const Event& event : kEvents) total += event.weight;
  int roll = below(total);
  for (const Event& event : kEvents) {
    roll -= event.weight;
    if (roll >= 0) continue;
    (this->*event.happen)();
    break;
  }
  settle();
}

void Simulation::drain() {
  constexpr int kMostRounds = 10'000;
  is_healthy_ = true;
  if (engine_->is_shutting_down()) kill_daemon();
  assign_tasks(0);
  supply({"0", "1"});
  engine_->set_paused(std::nullopt, false);
  engine_->set_awaits_restart(false);
  for (Caller& caller : callers_) caller.handle.set_stalled(false);

  for (int round = 0; round < kMostRounds && engine_->job_count() > 0; ++round) {
    for (Runner& runner : runners_) {
      if (!runner.attempts.empty()) work_in(runner);
    }
    use_disk();
    fetch();
    pass_time();
    settle();
    if (testing::Test::HasFailure()) return;
  }

  ASSERT_EQ(engine_->job_count(), 0U) << "a deadlock";
  elapsed_ += 1s;  // by which keys have forgotten their rates
  pass_time();
  come_to_rest();
  for (const UserFigures& user : engine_->users()) EXPECT_EQ(user.held, Amount());
  EXPECT_EQ(engine_->jobs_sent_here(), 0U);
  for (const auto& [serial, row] : disk_.rows()) {
    EXPECT_TRUE(is_finished(row.record.state)) << serial;
    EXPECT_EQ(fates_[serial].outcome, row.record.state) << serial;
  }
  for (const auto& [serial, fate] : fates_) {
    EXPECT_TRUE(fate.outcome || !fate.acknowledged) << serial;
  }
}

namespace {

TEST(Simulation, KeepsThePromises) {
  constexpr unsigned kUsualSeeds = 40;
  constexpr int kEventsForSeed = 2000;
  const char* wanted = std::getenv("JOBMILL_SEEDS");
  const unsigned seeds = wanted != nullptr ? std::stoul(wanted) : kUsualSeeds;
  Sightings sightings;
  for (unsigned seed = 1; seed <= seeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    Simulation simulation(seed, sightings);
    for (int event = 0; event < kEventsForSeed && !HasFailure(); ++event) simulation.step();
    if (!HasFailure()) simulation.drain();
  }
  if (seeds < kUsualSeeds || HasFailure()) return;

  for (const char* expected : {"a parked job",
                               "a key in use",
                               "a fetch",
                               "a job held by its share",
                               "a reopened job",
                               "a schedule's run",
                               "a skipped run",
                               "a dependent's run",
                               "a run after a failure",
                               "a job held by its key",
                               "a job behind another of its key",
                               "an update",
                               "a refused update",
                               "a job put off",
                               "a trigger during a run",
                               "a suspect's run",
                               "a child",
                               "a repeated spawn",
                               "a stored checkpoint",
                               "a gather that waits",
                               "a gather that returns",
                               "a parent out of room",
                               "a cancelled tree",
                               "a guest's run",
                               "a lost host",
                               "a job held by a resource",
                               "a run with a share",
                               "a claim",
                               "a clean stop",
                               "a refusal by the store",
                               "an abandoned attempt",
                               "input",
                               "exception",
                               "crash",
                               "timeout",
                               "interrupted",
                               "dependency",
                               "too_large"}) {
    EXPECT_TRUE(sightings.contains(expected)) << "no seed led to this: " << expected;
  }
}

}  // namespace
}  // namespace jobmill::engine::simulation
