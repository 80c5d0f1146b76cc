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

  Scheduler scheduler{engine, 0, {}};
  const Scheduler::AuthorityOf owners = [this](engine::UserId, const std::string&) {
    return &authority;
  };
};

TEST_F(SchedulerTest, ARunAndItsMarkGoIntoOneCommit) {
  commit();
  EXPECT_EQ(scheduler.next_due(), engine.wall() + 1min);
  pass(1min);
  EXPECT_TRUE(scheduler.start_due(owners).empty());
  const engine::Batch batch = engine.take_batch();
  EXPECT_EQ(batch.marks.at(0).last_job, batch.changes.at(0).record.serial);
}

TEST_F(SchedulerTest, ARunIsSkippedWhileTheLastIsUnfinished) {
  scheduler.start_now({std::nullopt, "tick"}, authority);
  pass(1min);
  EXPECT_TRUE(scheduler.start_due(owners).at(0).id.name == "tick");
  EXPECT_THROW(scheduler.start_now({std::nullopt, "tick"}, authority), Error);
  EXPECT_EQ(engine.job_count(), 1U);
}

TEST_F(SchedulerTest, ARunIsSkippedIfTheAuthorityRefusesIt) {
  authority.forbidden = "a";
  pass(1min);
  EXPECT_EQ(scheduler.start_due(owners).at(0).cause, "forbidden");
  EXPECT_EQ(engine.job_count(), 0U);
}

TEST_F(SchedulerTest, MissedRunsAreMadeUpOnceAndOnlyWithCatchUp) {
  const std::vector<engine::ScheduleMark> marks = engine.take_batch().marks;
  pass(1h);
  for (const bool catch_up : {false, true}) {
    Scheduler restarted(engine, 0, marks);
    restarted.configure(every_minute(catch_up));
    restarted.start_due(owners);
    EXPECT_EQ(engine.job_count(), catch_up ? 1U : 0U);
    EXPECT_GT(restarted.next_due(), engine.wall());
  }
}

TEST_F(SchedulerTest, UsersWithOneNameDoNotHoldEachOtherUp) {
  for (const engine::UserId user : {7, 8}) {
    scheduler.set({user, "tick"}, every_minute().at("tick"), "{}");
  }
  pass(1min);
  EXPECT_TRUE(scheduler.start_due(owners).empty());
  EXPECT_EQ(engine.job_count(), 3U);
}

TEST_F(SchedulerTest, ARunWaitsUntilItsOwnersGrantsAreKnown) {
  pass(1min);
  EXPECT_TRUE(
      scheduler.start_due([](engine::UserId, const std::string&) { return nullptr; }).empty());
  EXPECT_EQ(engine.job_count(), 0U);
  pass(scheduler.next_due() - engine.wall());
  scheduler.start_due(owners);
  EXPECT_EQ(engine.job_count(), 1U);
}

TEST_F(SchedulerTest, AUserHasOnlySoManyAndAllOfThemRun) {
  const Schedule schedule = every_minute().at("tick");
  for (std::size_t count = 0; count < Scheduler::kMostForUser; ++count) {
    scheduler.set({7, std::to_string(count)}, schedule, "{}");
  }
  EXPECT_THROW(scheduler.set({7, "more"}, schedule, "{}"), Error);
  scheduler.set({7, "0"}, schedule, "{}");
  EXPECT_TRUE(scheduler.remove({7, "1"}));
  pass(1min);
  while (scheduler.next_due() <= engine.wall()) scheduler.start_due(owners);
  EXPECT_EQ(engine.job_count(), Scheduler::kMostForUser);
}

}  // namespace
}  // namespace jobmill::schedules
