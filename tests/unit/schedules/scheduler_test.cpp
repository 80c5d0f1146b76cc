#include "schedules/scheduler.hpp"

#include "../engine/fixture.hpp"

namespace jobmill::schedules {
namespace {

using namespace std::chrono_literals;

class SchedulerTest : public engine::EngineTest {
 protected:
  static Schedules every_minute(bool catch_up = true) {
    const std::string rule = "* * * * *";
    return {{"tick", {rule, Cron(rule), Zone::named("UTC"), catch_up, {"a", "{}"}}}};
  }

  SchedulerTest() { scheduler.configure(every_minute()); }

  Scheduler scheduler{engine, authority, 0, {}};
};

TEST_F(SchedulerTest, ARunAndItsMarkGoIntoOneCommit) {
  commit();
  EXPECT_EQ(scheduler.next_due(), engine.wall() + 1min);
  pass(1min);
  EXPECT_TRUE(scheduler.start_due().empty());
  const engine::Batch batch = engine.take_batch();
  EXPECT_EQ(batch.marks.at(0).last_job, batch.changes.at(0).record.serial);
}

TEST_F(SchedulerTest, ARunIsSkippedWhileTheLastIsUnfinished) {
  scheduler.start_now("tick");
  pass(1min);
  EXPECT_TRUE(scheduler.start_due().contains("tick"));
  EXPECT_THROW(scheduler.start_now("tick"), Error);
  EXPECT_EQ(engine.job_count(), 1U);
}

TEST_F(SchedulerTest, ARunIsSkippedIfTheAuthorityRefusesIt) {
  authority.forbidden = "a";
  pass(1min);
  EXPECT_EQ(scheduler.start_due().at("tick"), "forbidden");
  EXPECT_EQ(engine.job_count(), 0U);
}

TEST_F(SchedulerTest, MissedRunsAreMadeUpOnceAndOnlyWithCatchUp) {
  const std::vector<engine::ScheduleMark> marks = engine.take_batch().marks;
  pass(1h);
  for (const bool catch_up : {false, true}) {
    Scheduler restarted(engine, authority, 0, marks);
    restarted.configure(every_minute(catch_up));
    restarted.start_due();
    EXPECT_EQ(engine.job_count(), catch_up ? 1U : 0U);
    EXPECT_GT(restarted.next_due(), engine.wall());
  }
}

}  // namespace
}  // namespace jobmill::schedules
