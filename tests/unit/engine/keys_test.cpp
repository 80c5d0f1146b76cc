#include <gmock/gmock.h>

#include "fixture.hpp"

namespace jobmill::engine {
namespace {

using testing::ElementsAre;

class KeysTest : public EngineTest {
 protected:
  void limit(KeyPolicy per_key) {
    engine.set_policies([per_key](std::string_view) { return TaskPolicy{.per_key = per_key}; });
  }

  void submit_many(const std::string& key, int count, Options options = {}) {
    options.key = key;
    for (int job = 1; job <= count; ++job) submit(1, "a", key + std::to_string(job), options);
  }

  // Gives the ids of the next jobs, which run one at a time.
  std::vector<std::string> run_next(std::size_t count) {
    runner.order_of_sending.clear();
    for (std::size_t job = 0; job < count; ++job) {
      runner.window = 1;
      pass(0s);
      runner.window = 0;
      if (!runner.attempts.empty()) runner.succeed(runner.attempts.begin()->first);
    }
    return runner.order_of_sending;
  }

  std::vector<std::string> take_sent() {
    pass(0s);
    return std::exchange(runner.order_of_sending, {});
  }

  std::uint32_t slot_of(const std::string& id) {
    return runner.handle.slot_of(engine.find(1, id)->serial()).value();
  }
};

TEST_F(KeysTest, KeysAndTheJobsWithoutOneTakeTurns) {
  submit_many("", 1000);
  submit_many("a", 1000);
  run_next(100);
  submit_many("b", 2);
  EXPECT_THAT(run_next(9), ElementsAre("a50", "52", "a51", "b1", "53", "a52", "b2", "54", "a53"));
}

TEST_F(KeysTest, ABacklogThatComesDueDoesNotDelayAnotherKey) {
  submit_many("a", 1000, {.delay = 1s});
  submit_many("b", 500);
  run_next(500);
  submit_many("c", 1, {.delay = 2s});
  pass(2s);
  EXPECT_THAT(run_next(3), testing::Contains("c1"));
}

TEST_F(KeysTest, AJobOfHigherPriorityDoesNotUnsettleTheTurns) {
  submit_many("a", 1000);
  submit(1, "a", "urgent", {.priority = 1, .key = "a"});
  EXPECT_THAT(run_next(1), ElementsAre("urgent"));
  submit_many("b", 1);
  EXPECT_THAT(run_next(3), testing::Contains("b1"));
}

TEST_F(KeysTest, ANewKeyGetsIntoAFullQueue) {
  engine.set_limits({.queue = {.capacity = 32}});
  submit_many("a", 40);
  EXPECT_TRUE(engine.find(1, "a33")->is_parked());
  submit_many("b", 2);
  EXPECT_FALSE(engine.find(1, "b1")->is_parked());
  EXPECT_TRUE(engine.find(1, "b2")->is_parked());
}

TEST_F(KeysTest, ConcurrencyHoldsForEachKeyAndUser) {
  limit({.concurrency = 2});
  submit_many("a", 4);
  submit_many("b", 1);
  submit(2, "a", "other", {.key = "a"});
  EXPECT_THAT(take_sent(), testing::UnorderedElementsAre("a1", "a2", "b1", "other"));
  EXPECT_EQ(engine.lane_figures().front().holdup, Holdup::kKey);
  engine.cancel(*engine.find(1, "a3"));
  runner.succeed(slot_of("a2"));
  EXPECT_THAT(take_sent(), ElementsAre("a4"));
}

TEST_F(KeysTest, ARateOutlastsItsKeysJobsAndThenCostsNothing) {
  limit({.interval = 1s});
  submit_many("a", 1);
  run_next(1);
  submit(1, "a", "next", {.key = "a"});
  runner.window = 1;
  runner.order_of_sending.clear();
  pass(999ms);
  EXPECT_THAT(take_sent(), ElementsAre());
  pass(1ms);
  runner.succeed(slot_of("next"));
  EXPECT_NE(engine.users().front().held, Amount());
  pass(1s);
  EXPECT_EQ(engine.users().front().held, Amount());
}

TEST_F(KeysTest, OrderHoldsThroughRetriesUntilAFinalFailure) {
  limit({.is_ordered = true});
  submit_many("a", 2, {.retries = 1});
  submit(1, "a", "urgent", {.priority = 9, .key = "a"});
  for (const char* expected : {"a1", "a1", "a2", "a2", "urgent"}) {
    ASSERT_THAT(take_sent(), ElementsAre(expected));
    runner.fail(slot_of(expected));
    pass(1s);
  }
}

TEST_F(KeysTest, TheNextInOrderWaitsUntilTheOutcomeIsOnDisk) {
  limit({.is_ordered = true});
  for (const char* id : {"1", "2"}) submit(1, "a", id, {.key = "a"}, Tenure::kDurable);
  commit();
  take_sent();
  runner.succeed(slot_of("1"));
  EXPECT_THAT(take_sent(), ElementsAre());
  commit();
  EXPECT_THAT(take_sent(), ElementsAre("2"));
}

TEST_F(KeysTest, LimitsThatAreLiftedLetTheJobsGo) {
  limit({.interval = 1h, .is_ordered = true});
  submit_many("a", 3);
  EXPECT_THAT(take_sent(), ElementsAre("a1"));
  limit({});
  EXPECT_THAT(take_sent(), ElementsAre("a2", "a3"));
}

}  // namespace
}  // namespace jobmill::engine
