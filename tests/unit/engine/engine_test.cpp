#include "fakes.hpp"

namespace jobmill::engine {
namespace {

using namespace std::chrono_literals;

class EngineTest : public testing::Test {
 protected:
  EngineTest() {
    engine.queue().plugin("p").serving = &runner;
    for (const char* name : {"a", "b"}) {
      RequestQueue::assign(engine.queue().task(name), &engine.queue().plugin("p"), 0);
    }
    runner.window = 100;
    pass(0s);
  }

  Job& submit(UserId user, const char* task, const char* name, Options options = {}) {
    Submission submission{user, &engine.queue().task(task), name, "{}", &options};
    return engine.submit(submission);
  }

  void pass(Duration time) {
    elapsed += time;
    engine.set_time(Instant(1h) + elapsed,
                    WallTime(24h) + std::chrono::floor<WallTime::duration>(elapsed));
    engine.settle();
  }

  QuietWorld world;
  FakeRunner runner;
  Engine engine{world, 1};
  Duration elapsed{};
};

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
  Options options{.timeout = 10s};
  Submission submission{.user = 1,
                        .task = &engine.queue().task("a"),
                        .args = "{}",
                        .options = &options,
                        .client = &world};
  engine.submit(submission);
  pass(0s);
  pass(1min);
  FakeRunner::Attempt& attempt = runner.attempts.at(0);
  attempt.started = engine.now();
  pass(6s);
  engine.set_stalled(world, true);
  engine.attempt_blocked(runner, 0, true);
  pass(1h);
  engine.set_stalled(world, false);
  pass(3999ms);
  EXPECT_FALSE(attempt.orders.cancel);
  pass(1ms);
  EXPECT_TRUE(attempt.orders.cancel && !runner.has_stuck_job);
  pass(engine.kill_grace);
  EXPECT_TRUE(runner.has_stuck_job && engine.table().size() == 0);
}

TEST_F(EngineTest, ARateNeverBursts) {
  engine.queue().task("a").policy.interval = 100ms;
  pass(1h);
  for (int job = 0; job < 50; ++job) submit(1, "a", "");
  pass(0s);
  for (int step = 0; step < 99; ++step) {
    for (const auto& [slot, attempt] : runner.attempts) engine.attempt_started(runner, slot);
    pass(10ms);
  }
  EXPECT_EQ(runner.attempts.size(), 10U);
}

TEST_F(EngineTest, AFailureRunsDownALongChainWithoutRecursion) {
  Job* last = &submit(1, "a", "first", {.delay = 1h});
  for (int link = 0; link < 50'000; ++link) {
    Options options{.after = {last->request_id()}};
    Submission submission{.user = 1,
                          .task = last->lane->task,
                          .args = "{}",
                          .options = &options,
                          .prerequisites = {{last->serial}}};
    last = &engine.submit(submission);
  }
  engine.cancel(*engine.table().find(1, "first"));
  pass(0s);
  EXPECT_EQ(engine.queue().lanes().front().counts[static_cast<int>(State::kFailed)], 50'000U);
}

}  // namespace
}  // namespace jobmill::engine
