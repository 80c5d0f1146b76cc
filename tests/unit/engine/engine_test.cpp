// The order of jobs, and what time does to them.
#include "fixture.hpp"

namespace jobmill::engine {
namespace {

TEST_F(EngineTest, UsersTakeTurnsThenPriorityThenTasksThenFirstCome) {
  submit(1, "a", "a1");
  submit(1, "a", "a2");
  submit(1, "b", "b1");
  submit(1, "b", "urgent", {.priority = 1});
  submit(2, "a", "other1", {.priority = -5});
  submit(2, "a", "other2", {.priority = -5});
  pass(0s);
  EXPECT_EQ(runner.order_of_sending,
            (std::vector<std::string>{"urgent", "other1", "a1", "other2", "b1", "a2"}));
}

TEST_F(EngineTest, AJobRecalledFromTheGroupThatItsTaskHasLeftIsSentAtOnce) {
  FakeRunner other(engine, engine.add_group(), Role::kServing);
  engine.assign_tasks({{"a", {other.group}}, {"b", {other.group}}});
  submit(1, "a", "moved");
  pass(0s);
  engine.assign_tasks({{"a", {group}}, {"b", {other.group}}});
  submit(2, "b", "newcomer");
  pass(0s);
  EXPECT_EQ(runner.order_of_sending, std::vector<std::string>{"moved"});
}

TEST_F(EngineTest, AJobDelayedAYearIsSentOnceAndThenRunsForAYear) {
  submit(1, "a", "late", {.delay = std::chrono::years(1)});
  pass(0s);
  EXPECT_EQ(engine.next_deadline(), engine.now() + std::chrono::years(1));
  pass(std::chrono::years(1) - 1s);
  EXPECT_TRUE(runner.attempts.empty());
  pass(1s);
  runner.attempts.at(0).started = engine.now();
  pass(std::chrono::years(1));
  EXPECT_EQ(runner.order_of_sending.size(), 1U);
  EXPECT_FALSE(runner.attempts.at(0).orders.cancel);
  EXPECT_EQ(engine.next_deadline(), Instant::max());
}

TEST_F(EngineTest, ATimeoutCountsFromTheStartLessTheTimeBlocked) {
  submit(1, "a", "", {.timeout = 10s});
  pass(0s);
  pass(1min);
  FakeRunner::Attempt& attempt = runner.attempts.at(0);
  attempt.started = engine.now();
  pass(6s);
  client.set_stalled(true);
  runner.handle.blocked(0, true);
  pass(1h);
  client.set_stalled(false);
  pass(3999ms);
  EXPECT_FALSE(attempt.orders.cancel);
  pass(1ms);
  EXPECT_TRUE(attempt.orders.cancel);
  EXPECT_FALSE(runner.has_stuck_job);
  pass(Limits().kill_grace);
  EXPECT_TRUE(runner.has_stuck_job);
  EXPECT_EQ(engine.job_count(), 0U);
}

TEST_F(EngineTest, ATimeoutCountsFromTheReportedStartInAnExecutorWithoutControls) {
  runner.set_role(Role::kNone);
  ExecutorHandle plain = engine.add_executor(runner, Abilities(), group);
  plain.set_role(Role::kServing);
  submit(1, "a", "", {.timeout = 10s});
  pass(0s);
  pass(1min);
  plain.started(0);
  pass(9s);
  EXPECT_FALSE(runner.attempts.at(0).orders.cancel);
  pass(1s);
  EXPECT_TRUE(runner.attempts.at(0).orders.cancel);
}

TEST_F(EngineTest, ExcusedTimeExtendsATimeout) {
  submit(1, "a", "", {.timeout = 20s});
  pass(0s);
  FakeRunner::Attempt& attempt = runner.attempts.at(0);
  attempt.started = engine.now();
  attempt.excused = 5s;
  pass(19s);
  EXPECT_EQ(runner.excuses_asked, 0);
  pass(1s);
  EXPECT_EQ(engine.next_deadline(), engine.now() + 5s);
  attempt.excused += 1ms;
  pass(5s);
  EXPECT_FALSE(attempt.orders.cancel);
  EXPECT_EQ(engine.next_deadline(), engine.now() + 1s);
  pass(1s);
  EXPECT_TRUE(attempt.orders.cancel);
}

TEST_F(EngineTest, NoExcuseGivesMoreThanTenTimeouts) {
  submit(1, "a", "", {.timeout = 20s});
  pass(0s);
  FakeRunner::Attempt& attempt = runner.attempts.at(0);
  attempt.started = engine.now();
  attempt.excused = 1h;
  pass(199s);
  EXPECT_FALSE(attempt.orders.cancel);
  pass(1s);
  EXPECT_TRUE(attempt.orders.cancel);
}

TEST_F(EngineTest, AThrottledExecutorGetsSixteenJobsOfEachLaneThatIsNotAlone) {
  runner.window = 2;
  runner.is_throttled = true;
  for (int job = 0; job < 50; ++job) submit(1, "a", "");
  pass(0s);
  EXPECT_EQ(runner.attempts.size(), 2U);
  EXPECT_FALSE(runner.attempts.at(0).announces_start);

  for (const auto& [slot, attempt] : runner.attempts) runner.handle.started(slot);
  for (auto& [slot, attempt] : runner.attempts) attempt.started = engine.now();
  for (int job = 0; job < 50; ++job) submit(1, "b", "");
  pass(0s);
  EXPECT_EQ(runner.attempts.size(), 2U + 16 + 16);
  EXPECT_EQ(runner.attempts.at(2).task, "b");
  EXPECT_TRUE(runner.attempts.at(2).announces_start);

  runner.handle.started(2);
  pass(0s);
  EXPECT_EQ(runner.attempts.size(), 2U + 16 + 17);
  runner.succeed(3);
  pass(0s);
  EXPECT_EQ(runner.attempts.size(), 2U + 16 + 17);
  runner.is_throttled = false;
  runner.succeed(4);
  pass(0s);
  EXPECT_EQ(runner.attempts.size(), 2U + 16 + 16);
}

TEST_F(EngineTest, TheJobsBeyondAnExecutorsCreditAreBounded) {
  runner.window = 0;
  runner.is_throttled = true;
  for (UserId job = 0; job < 2000; ++job) submit(1 + job % 100, "a", "");
  pass(0s);
  EXPECT_EQ(runner.attempts.size(), 1024U);
}

TEST_F(EngineTest, AJobGetsAheadOfItsOwnLaneThoughAHigherOneWasSentSince) {
  submit(1, "a", "low");
  submit(1, "a", "behind");
  submit(2, "b", "high", {.priority = 9});
  engine.set_paused("b", true);
  runner.window = 1;
  pass(0s);
  runner.window = 2;
  engine.set_paused("b", false);
  runner.attempts.at(0).started = engine.now();  // so that it stays where it is
  pass(0s);
  ASSERT_EQ(runner.order_of_sending, (std::vector<std::string>{"low", "high"}));
  submit(1, "a", "middle", {.priority = 5});
  pass(0s);
  EXPECT_TRUE(runner.attempts.at(1).recalled);
}

TEST_F(EngineTest, AnUrgentJobGetsInWhenItsLimitIsLifted) {
  engine.set_policies(
      [](std::string_view task) { return TaskPolicy{.concurrency = task == "a" ? 1 : SIZE_MAX}; });
  runner.window = 2;
  submit(1, "a", "urgent1", {.priority = 1});
  submit(1, "a", "urgent2", {.priority = 1});
  submit(1, "b", "plain");
  pass(0s);
  pass(1s);
  EXPECT_FALSE(runner.attempts.at(1).recalled);
  runner.succeed(0);
  pass(0s);
  EXPECT_TRUE(runner.attempts.at(1).recalled);
  EXPECT_EQ(runner.order_of_sending.back(), "urgent2");
}

TEST_F(EngineTest, AnUrgentJobGetsInWhenItsTaskIsResumed) {
  engine.set_paused("a", true);
  submit(1, "a", "urgent", {.priority = 1});
  submit(1, "b", "plain");
  pass(0s);
  engine.set_paused("a", false);
  pass(0s);
  EXPECT_EQ(runner.order_of_sending, (std::vector<std::string>{"plain", "urgent", "plain"}));
}

TEST_F(EngineTest, ARateNeverBursts) {
  engine.set_policies([](std::string_view) { return TaskPolicy{.interval = 100ms}; });
  pass(1h);
  for (int job = 0; job < 50; ++job) submit(1, "a", "");
  pass(0s);
  for (int step = 0; step < 99; ++step) {
    for (const auto& [slot, attempt] : runner.attempts) runner.handle.started(slot);
    pass(10ms);
  }
  EXPECT_EQ(runner.attempts.size(), 10U);
}

TEST_F(EngineTest, AFailureRunsDownALongChainWithoutRecursion) {
  std::string last = submit(1, "a", "first", {.delay = 1h}).request_id();
  for (int link = 0; link < 50'000; ++link) {
    last = submit(1, "a", "", {.after = {last}}).request_id();
  }
  engine.cancel(*engine.find(1, "first"));
  pass(0s);
  EXPECT_EQ(count(State::kFailed), 50'000U);
}

}  // namespace
}  // namespace jobmill::engine
