// Each part of the engine alone.
#include "parts/parts.hpp"

#include "fakes.hpp"

namespace jobmill::engine {
namespace {

using namespace std::chrono_literals;

class PartsTest : public testing::Test {
 protected:
  Job& add_job(const Options& options = {}, UserId user = 1) {
    JobPointer job = Job::create({}, 0);
    job->serial = ++last_serial;
    job->lane = &parts.lanes.lane(user, task, Route::kLocal);
    job->options = boost::make_shared<const Options>(options);
    return parts.table.add(std::move(job));
  }

  Job& add_dependent_of(const Job& prerequisite) {
    Job& job = add_job({.after = {prerequisite.request_id()}});
    parts.dependencies.link(job, {{prerequisite.serial}});
    return job;
  }

  QuietObserver observer;
  Parts parts{observer};
  Task& task = parts.lanes.task("a");
  Serial last_serial = 0;
};

TEST_F(PartsTest, AChargeCountsInEveryAccountAboveAndGivesItselfBack) {
  Ledger& ledger = parts.ledger;
  {
    Charge charge(100);
    charge.move_to(ledger.parked());
    EXPECT_EQ(ledger.queue().bytes(), 0U);
    charge.move_to(ledger.values());
    EXPECT_EQ(ledger.parked().bytes(), 0U);
    EXPECT_EQ(ledger.queue().bytes(), 100U);
  }
  EXPECT_EQ(ledger.queue().bytes(), 0U);
}

TEST_F(PartsTest, ALaneHasRoomUpToItsCapacityAndHalfOfTheBytes) {
  Ledger& ledger = parts.ledger;
  ledger.set_limits({.capacity = 2, .max_bytes = 1000});
  Account lane(&ledger.queue());
  Charge first(400);
  first.move_to(lane);
  EXPECT_TRUE(ledger.has_room(lane, 100));
  EXPECT_FALSE(ledger.has_room(lane, 101));
  Charge second(1);
  second.move_to(lane);
  EXPECT_FALSE(ledger.has_room(lane, 1));
}

TEST_F(PartsTest, NoPhaseLeadsBackPastAcceptanceOrOnFromAnOutcome) {
  constexpr std::array kAccepted{Phase::kWaiting, Phase::kQueued, Phase::kSent, Phase::kFinishing};
  for (const Phase phase : kAccepted) {
    EXPECT_FALSE(Phases::is_allowed(phase, Phase::kParked));
    EXPECT_FALSE(Phases::is_allowed(phase, Phase::kStoring));
    EXPECT_FALSE(Phases::is_allowed(Phase::kParked, phase));
    EXPECT_FALSE(Phases::is_allowed(Phase::kFinishing, phase));
    EXPECT_FALSE(Phases::is_allowed(Phase::kGone, phase));
    EXPECT_EQ(Phases::is_allowed(phase, Phase::kSent), phase == Phase::kQueued);
  }
}

TEST_F(PartsTest, ATimerEndsWithItsPhase) {
  Job& job = add_job();
  parts.phases.transition(job, Phase::kWaiting);
  parts.timers.set(job, Alarm::kDue, Instant(1s));
  parts.phases.transition(job, Phase::kQueued, &job.lane->ready);
  EXPECT_EQ(parts.timers.size(), 0U);
}

TEST_F(PartsTest, AJobHasOneTimerAndOnlyADateFollowsTheWallClock) {
  Job& job = add_job();
  parts.timers.set(job, Alarm::kTimeout, Instant(1s));
  EXPECT_FALSE(parts.timers.take_due({Instant(), WallTime(1h)}));
  parts.timers.set(job, Alarm::kDue, WallTime(1s));
  EXPECT_FALSE(parts.timers.take_due({Instant(1h), WallTime()}));
  EXPECT_EQ(parts.timers.take_due({Instant(), WallTime(1s)}).value().alarm, Alarm::kDue);
  EXPECT_EQ(parts.timers.size(), 0U);
}

TEST_F(PartsTest, ResumingOneTaskOfAllLeavesTheOthersPaused) {
  const Task& other = parts.lanes.task("b");
  parts.turns.set_paused(parts.lanes, nullptr, true);
  parts.turns.set_paused(parts.lanes, &task, false);
  EXPECT_FALSE(parts.turns.is_paused(task));
  EXPECT_TRUE(parts.turns.is_paused(other));
}

TEST_F(PartsTest, ConcurrencyDoesNotHoldALaneBackFromAnExecutorThatAppliesLimits) {
  struct Unused final : Executor {
    bool has_credit() const override { return true; }
    std::optional<Failure> send(JobView, const Sending&) override { return std::nullopt; }
    void order(std::uint32_t, Orders, bool) override {}
  } executor;
  Group& group = parts.lanes.add_group();
  const Station local(executor, {}, group);
  const Station remote(executor, {.applies_limits = true}, group);
  const Lane& lane = *add_job().lane;
  task.policy.concurrency = 1;
  task.sent = 1;
  EXPECT_EQ(parts.turns.holdup(lane, local, Instant()), Holdup::kConcurrency);
  EXPECT_EQ(parts.turns.holdup(lane, remote, Instant()), Holdup::kNone);
}

TEST_F(PartsTest, DependentsShareOneCopyOfAValueUntilTheLastIsGone) {
  Job& prerequisite = add_job();
  Job& first = add_dependent_of(prerequisite);
  Job& second = add_dependent_of(prerequisite);
  EXPECT_TRUE(Dependencies::are_pending(first));
  parts.dependencies.tell_dependents(prerequisite, {State::kSucceeded, "12345"});
  EXPECT_EQ(parts.agenda.take(), (std::vector{first.serial, second.serial}));
  parts.table.destroy(first);
  EXPECT_EQ(parts.ledger.values().bytes(), 5U);
  parts.table.destroy(second);
  EXPECT_EQ(parts.ledger.values().bytes(), 0U);
}

TEST_F(PartsTest, APrerequisiteThatFailedNeedsNoValue) {
  Job& job = add_job({.after = {"gone"}});
  parts.dependencies.link(job, {{100, State::kFailed}});
  EXPECT_EQ(Dependencies::failure_of(job).value().prerequisite, "gone");
}

TEST_F(PartsTest, TwoUnexplainedDeathsMakeASuspectWhoIsPardonedOnlyOnce) {
  Job& job = add_job();
  for (const bool is_pardoned : {true, false}) {
    EXPECT_EQ(Blame::judge(job, false, {}), Blame::Verdict::kBystander);
    EXPECT_FALSE(Blame::is_suspect(job));
    Blame::judge(job, false, {});
    EXPECT_TRUE(Blame::is_suspect(job));
    Blame::pardon(job);
    EXPECT_NE(Blame::is_suspect(job), is_pardoned);
  }
  EXPECT_EQ(Blame::judge(job, false, {.had_one_job = true}), Blame::Verdict::kGuilty);
}

}  // namespace
}  // namespace jobmill::engine
