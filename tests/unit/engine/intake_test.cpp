// The ways in: who is asked, and who waits for room.
#include "fixture.hpp"

namespace jobmill::engine {
namespace {

class IntakeTest : public EngineTest {
 protected:
  static constexpr std::size_t kMaxBytes = 64 * kKiB;

  static StoredJob failed_job(Serial serial, const Options& options = {}, std::string args = "{}") {
    return {{.serial = serial,
             .user = 1,
             .state = State::kFailed,
             .task = "a",
             .args = std::move(args),
             .options = boost::make_shared<const Options>(options)}};
  }

  // Its prerequisite has left a value that is larger than the whole queue.
  JobView submit_after_large_value() {
    Options options{.after = {"large"}};
    Submission submission{1, "a", "", "{}", &options};
    const auto value = std::make_shared<const std::string>(2 * kMaxBytes, '1');
    submission.prerequisites = {{1, State::kSucceeded, 1, value}};
    return engine.submit(authority, client, submission);
  }
};

TEST_F(IntakeTest, AJobDoesNotTakeTheRoomThatItsPrerequisiteWaitsFor) {
  engine.set_limits({.queue = {.capacity = 2}});
  submit(1, "b", "", {.delay = 1s});
  submit(1, "b", "", {.delay = 1s});
  EXPECT_FALSE(submit(1, "a", "parent", with_callback("b")).is_accepted());
  submit(1, "b", "", {.after = {"parent"}});
  submit(1, "b", "", {.after = {"parent"}});
  run_all();
  EXPECT_EQ(count(State::kSucceeded), 6U);
}

TEST_F(IntakeTest, AJobWaitsBehindItsParkedPrerequisiteEvenInAnEmptyLane) {
  engine.set_limits({.queue = {.capacity = 1}});
  submit(1, "a", "", {.delay = 1s});
  submit(1, "a", "parked");
  EXPECT_FALSE(submit(1, "b", "", {.after = {"parked"}}).is_accepted());
  run_all();
  EXPECT_EQ(count(State::kSucceeded), 3U);
}

TEST_F(IntakeTest, AJobIsNotKeptOutByTheValuesThatItBrings) {
  engine.set_limits({.queue = {.max_bytes = kMaxBytes}});
  submit(1, "b", "", {.delay = 1h});
  EXPECT_TRUE(submit_after_large_value().is_accepted());
}

TEST_F(IntakeTest, ValuesThatOnlyParkedJobsHoldDoNotFillTheQueueForGood) {
  engine.set_limits({.queue = {.capacity = 1, .max_bytes = kMaxBytes}});
  submit(1, "a", "");
  EXPECT_FALSE(submit_after_large_value().is_accepted());
  run_all();
  EXPECT_EQ(count(State::kSucceeded), 2U);
}

TEST_F(IntakeTest, ReopeningNeedsLeaveForTheCallbacksToo) {
  authority.forbidden = "b";
  try {
    engine.reopen(authority, disk.put(failed_job(1, with_callback("b"))));
    ADD_FAILURE() << "it was reopened";
  } catch (const Error& error) {
    EXPECT_EQ(error.reason(), Reason::kForbidden);
  }
  EXPECT_EQ(engine.job_count(), 0U);
  EXPECT_FALSE(engine.has_changes());

  authority.forbidden.clear();
  engine.reopen(authority, disk.put(failed_job(1, with_callback("b"))));
  run_all();
  EXPECT_EQ(count(State::kSucceeded), 2U);
}

TEST_F(IntakeTest, ReopenedJobsGoInAsRoomAppears) {
  constexpr Serial kJobs = 30;
  engine.set_limits({.queue = {.max_bytes = kMaxBytes}});
  for (Serial serial = 1; serial <= kJobs; ++serial) {
    engine.reopen(authority, disk.put(failed_job(serial, {}, std::string(4 * kKiB, '1'))));
  }
  commit();
  EXPECT_LE(engine.lane_figures().at(0).bytes, kMaxBytes / 2);
  EXPECT_FALSE(engine.find(kJobs)->is_accepted());
  EXPECT_TRUE(submit(2, "a", "").is_accepted()) << "another user is kept out";
  run_all();
  EXPECT_EQ(count(State::kSucceeded), kJobs + 1);
}

TEST_F(IntakeTest, AShutdownStoresDurableJobsThatHaveRoomUntilTheIntakeCloses) {
  engine.set_limits({.queue = {.capacity = 1}});
  engine.begin_shutdown();
  EXPECT_THROW(submit(1, "a", "attached"), Error);
  submit(1, "a", "stored", {}, Tenure::kDetached);
  EXPECT_THROW(submit(1, "a", "no room", {}, Tenure::kDetached), Error);
  engine.close_intake();
  EXPECT_THROW(submit(1, "b", "late", {}, Tenure::kDetached), Error);
  commit();
  EXPECT_EQ(count(State::kQueued), 1U);
  EXPECT_TRUE(runner.attempts.empty());
}

TEST_F(IntakeTest, BeforeARestartOnlyJobsThatCanRunAgainAreSent) {
  submit(1, "a", "recalled", {.rerun = false}, Tenure::kDetached);
  commit();
  engine.set_awaits_restart(true);
  EXPECT_THROW(submit(1, "a", "attached", {.rerun = false}), Error);
  submit(1, "a", "held", {.rerun = false}, Tenure::kDetached);
  submit(1, "a", "repeatable", {}, Tenure::kDetached);
  commit();
  EXPECT_EQ(engine.jobs_sent_here(), 1U);
  EXPECT_EQ(engine.lane_figures().at(0).holdup, Holdup::kRestart);
  engine.set_awaits_restart(false);
  pass(0s);
  EXPECT_EQ(engine.jobs_sent_here(), 3U);
}

TEST_F(IntakeTest, ACallbackDoesNotTakeTheKeyOfAJobThatIsRecoveredAfterItsParent) {
  const Options keyed{.unique_key = "key"};
  Options options{.rerun = false};
  options.callbacks[kOnFinish] = std::make_shared<Blueprint>(Blueprint{"a", "{}", "", keyed});
  StoredJob parent = failed_job(1, options);
  parent.record.state = State::kRunning;
  StoredJob holder = failed_job(2, keyed);
  holder.record.state = State::kQueued;
  engine.recover(disk.put(parent), true);
  engine.recover(disk.put(holder), true);
  run_all();
  EXPECT_EQ(count(State::kFailed), 1U);
  EXPECT_EQ(count(State::kSucceeded), 1U);
}

}  // namespace
}  // namespace jobmill::engine
