#include "fixture.hpp"

namespace jobmill::engine {
namespace {

class ExpiryTest : public EngineTest {
 protected:
  void expect_to_end_after(Duration time) {
    pass(time - 1ms);
    EXPECT_EQ(count(State::kFailed), 0);
    pass(1ms);
    EXPECT_EQ(count(State::kFailed), 1);
  }

  void start(std::uint32_t slot) { runner.attempts.at(slot).started = engine.now(); }
};

TEST_F(ExpiryTest, AQueuedJobEndsOnTime) {
  runner.window = 0;
  submit(1, "a", "x", {.expires = 5s});
  expect_to_end_after(5s);
}

TEST_F(ExpiryTest, AJobThatWasSentButHasNotStartedIsTakenBack) {
  submit(1, "a", "x", {.timeout = 2s, .expires = 5s});
  pass(0s);
  expect_to_end_after(5s);
  EXPECT_TRUE(runner.attempts.at(0).recalled);
}

TEST_F(ExpiryTest, ADelayBeyondItEndsAtTheExpiry) {
  submit(1, "a", "x", {.delay = 1h, .expires = engine.wall() + 5s});
  expect_to_end_after(5s);
}

TEST_F(ExpiryTest, ADelayWithinItStillRuns) {
  submit(1, "a", "x", {.delay = 2s, .expires = 5s});
  pass(2s);
  EXPECT_EQ(runner.attempts.size(), 1);
}

TEST_F(ExpiryTest, AWaitForAPrerequisiteEndsAtTheExpiry) {
  submit(1, "a", "first");
  submit(1, "a", "x", {.expires = 5s, .after = {"first"}});
  expect_to_end_after(5s);
}

TEST_F(ExpiryTest, ABackoffBeyondItEndsAtTheExpiry) {
  submit(1, "a", "x", {.retries = 9, .backoff = Backoff{1h, 1h}, .expires = 5s});
  pass(0s);
  start(0);
  runner.fail(0);
  expect_to_end_after(5s);
}

TEST_F(ExpiryTest, AnAttemptThatHasStartedRunsOnAndKeepsItsTimeout) {
  submit(1, "a", "x", {.timeout = 10s, .expires = 5s});
  pass(0s);
  start(0);
  pass(5s);
  pass(4s);
  EXPECT_FALSE(runner.attempts.at(0).orders.cancel);
  pass(1s);
  EXPECT_TRUE(runner.attempts.at(0).orders.cancel);
}

TEST_F(ExpiryTest, NoneOfManyThatExpireTogetherIsSent) {
  runner.window = 0;
  for (int job = 0; job < 5000; ++job) submit(1, "a", "", {.expires = 5s});
  pass(4s);
  runner.window = 100;
  pass(1s);
  EXPECT_EQ(count(State::kFailed), 5000);
  EXPECT_TRUE(runner.order_of_sending.empty());
}

}  // namespace
}  // namespace jobmill::engine
