// An outcome stays off the disk for a moment only while nobody waits for it.
#include "fixture.hpp"

namespace jobmill::engine {
namespace {

class HeldOutcomesTest : public EngineTest {
 protected:
  HeldOutcomesTest() { engine.set_limits({.outcome_lull = 10ms}); }

  JobView finish(Options options = {}) {
    const JobView job = submit(1, "a", "first", std::move(options), Tenure::kDetached);
    while (runner.attempts.empty()) commit();
    runner.succeed(runner.attempts.begin()->first);
    pass(0s);
    return job;
  }
};

TEST_F(HeldOutcomesTest, ItGoesAfterTheLull) {
  finish();
  pass(9ms);
  EXPECT_FALSE(engine.has_changes());
  pass(1ms);
  commit();
  EXPECT_EQ(count(State::kSucceeded), 1U);
}

TEST_F(HeldOutcomesTest, ItGoesOnceSomebodyWaits) {
  engine.observe(finish());
  pass(0s);
  EXPECT_TRUE(engine.has_changes());
}

TEST_F(HeldOutcomesTest, ItGoesOnceAJobDependsOnIt) {
  finish();
  submit(1, "a", "second", {.after = {"first"}});
  pass(0s);
  EXPECT_TRUE(engine.has_changes());
}

TEST_F(HeldOutcomesTest, ItGoesAtAStop) {
  finish();
  engine.begin_shutdown();
  EXPECT_TRUE(engine.has_changes());
}

TEST_F(HeldOutcomesTest, ThatOfAJobThatMayNotRunAgainIsNeverHeld) {
  finish({.rerun = false});
  EXPECT_TRUE(engine.has_changes());
}

}  // namespace
}  // namespace jobmill::engine
