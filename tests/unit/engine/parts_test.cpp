// Each part of the engine alone.
#include "parts/parts.hpp"

#include "fakes.hpp"

namespace jobmill::engine {
namespace {

using namespace std::chrono_literals;

class PartsTest : public testing::Test {
 protected:
  Job& add_job(const Options& options = {}, UserId user = 1) {
    Lane& lane = parts.lanes.lane(user, task, Route::kLocal);
    JobPointer job = Job::create(lane, {.tenure = Tenure::kAttached}, options);
    job->serial = ++last_serial;
    return parts.table.add(std::move(job));
  }

  Job& add_dependent_of(const Job& prerequisite) {
    Job& job = add_job({.after = {prerequisite.request_id()}});
    parts.dependencies.link(job, {{prerequisite.serial}});
    return job;
  }

  Alarm fire_due(const Times& time) {
    Alarm fired = Alarm::kNone;
    parts.timers.fire_due(time, 1, [&fired](const TimerEntry& timer) { fired = timer.alarm; });
    return fired;
  }

  QuietObserver observer;
  Parts parts{observer};
  Task& task = parts.lanes.task("a");
  Serial last_serial = 0;
};

TEST_F(PartsTest, AChargeCountsInEveryAccountAboveAndGivesItselfBack) {
  Ledger& ledger = parts.ledger;
  Account user(&ledger.above(1));
  {
    Charge charge({100, 7});
    charge.move_to(ledger.parked());
    EXPECT_EQ(ledger.held(), Amount());
    charge.move_to(user);
    charge.resize({200, 7});
    EXPECT_EQ(ledger.parked().held(), Amount());
    EXPECT_EQ(ledger.held(), (Amount{200, 7}));
  }
  EXPECT_EQ(ledger.held(), Amount());
}

TEST_F(PartsTest, ALaneHasRoomUpToHalfOfMemoryAndOfDisk) {
  Ledger& ledger = parts.ledger;
  ledger.set_limits({.max_bytes = 1000, .max_disk = 2000}, 0);
  Account user(&ledger.above(1));
  Account lane(&user);
  Charge first({400, 900});
  first.move_to(lane);
  EXPECT_EQ(ledger.lack_in(lane, {100, 100}), Lack::kNothing);
  EXPECT_EQ(ledger.lack_in(lane, {101, 100}), Lack::kMemory);
  EXPECT_EQ(ledger.lack_in(lane, {100, 101}), Lack::kDisk);
}

TEST_F(PartsTest, UsersWhoTakeAllTheyMayLeaveRoomForTheNextAndAnEighthForOperators) {
  Ledger& ledger = parts.ledger;
  ledger.set_limits({.max_bytes = kGiB}, 0);
  std::list<Account> users;
  std::list<Charge> charges;
  for (UserId user = 1; user <= 6; ++user) {
    Account& account = users.emplace_back(&ledger.above(user));
    const std::size_t share = ledger.share_of(account).memory;
    EXPECT_GT(share, 512 * kKiB);
    charges.emplace_back(Amount{share}).move_to(account);
  }
  EXPECT_GE(ledger.free_memory(), kGiB / 8);
  EXPECT_GE(ledger.share_of(Account(&ledger.above(0))).memory, kGiB / 8 / 4 * 3);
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
  parts.timers.set(job, Alarm::kDelay, Instant(1s));
  parts.phases.transition(job, Phase::kQueued, &job.lane->attached);
  EXPECT_EQ(parts.timers.size(), 0U);
}

TEST_F(PartsTest, AJobHasOneTimerAndOnlyADateFollowsTheWallClock) {
  Job& job = add_job();
  parts.timers.set(job, Alarm::kTimeout, Instant(1s));
  EXPECT_EQ(fire_due({Instant(), WallTime(1h)}), Alarm::kNone);
  parts.timers.set_date(job, WallTime(1s));
  EXPECT_EQ(fire_due({Instant(1h), WallTime()}), Alarm::kNone);
  EXPECT_EQ(fire_due({Instant(), WallTime(1s)}), Alarm::kDate);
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
  parts.dependencies.tell_dependents(prerequisite, {State::kSucceeded, std::string(kMiB, '1')});
  std::vector<Serial> woken;
  parts.agenda.work(2, [&](Agenda::Items& items) {
    parts.dependencies.tell_next(items.tidings.front());
    woken.push_back(items.jobs.back());
    if (items.tidings.front().edges.empty()) items.tidings.pop_front();
  });
  EXPECT_EQ(woken, (std::vector{first.serial, second.serial}));
  const std::size_t with_value = parts.ledger.held().memory;
  EXPECT_GT(with_value, kMiB);
  EXPECT_LT(with_value, 2 * kMiB);
  parts.table.destroy(first);
  EXPECT_EQ(parts.ledger.held().memory, with_value);
  parts.table.destroy(second);
  EXPECT_EQ(parts.ledger.held().memory, 0U);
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

TEST(Needs, AreSortedAndMergeByName) {
  Needs needs{{"memory", 4096}, {"gpu", 0}};
  needs.fill_from({{"gpu", 2}, {"cpus", 0.5}});
  EXPECT_EQ(needs, (Needs{{"cpus", 0.5}, {"gpu", 0}, {"memory", 4096}}));
  EXPECT_EQ(needs.begin()->name, "cpus");
  EXPECT_EQ(needs.cpus(), 0.5);
  EXPECT_EQ(needs.memory(), 4096U);
  EXPECT_EQ(needs.amount_of("licences"), 0);
}

}  // namespace
}  // namespace jobmill::engine
