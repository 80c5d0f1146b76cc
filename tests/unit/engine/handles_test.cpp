// Clients and executors may go in any order, with jobs outstanding.
#include "fixture.hpp"

namespace jobmill::engine {
namespace {

// A client that does not read, with one remote job running, one held and one parked.
class HandlesTest : public EngineTest {
 protected:
  struct Connection final : QuietClient {
    explicit Connection(Engine& engine) : handle(engine.add_client(*this)) {}
    void on_refused(JobView, const Error&) override { ADD_FAILURE() << "it heard a refusal"; }
    void on_outcome(JobView, const Outcome&) override { ADD_FAILURE() << "it heard an outcome"; }
    ClientHandle handle;
  };

  void fill(Tenure tenure) {
    engine.set_limits({.queue = {.capacity = 2}});
    engine.assign_remote_jobs(remote->group);
    remote->window = 1;
    for (int job = 0; job < 3; ++job) {
      Options options{.remote = true};
      Submission submission{1, "a", "", "{}", &options, tenure};
      engine.submit(authority, connection->handle, submission);
    }
    commit();
    remote->handle.started(0);
    connection->handle.set_stalled(true);
    remote->window = 2;
    pass(0s);
    EXPECT_EQ(remote->attempts.size(), 1U);
    EXPECT_GT(connection->handle.parked_bytes(), 0U);
  }

  std::unique_ptr<FakeRunner> remote = std::make_unique<FakeRunner>(
      engine, engine.add_group(), Role::kServing, FakeRunner::Place::kRemote);
  std::unique_ptr<Connection> connection = std::make_unique<Connection>(engine);
};

TEST_F(HandlesTest, DurableJobsStayAsTheyAreOnDiskWhenBothGo) {
  fill(Tenure::kDurable);
  remote.reset();
  connection.reset();
  pass(1h);
  EXPECT_EQ(engine.job_count(), 2U);
  EXPECT_FALSE(engine.has_changes());
}

TEST_F(HandlesTest, AttachedJobsEndWithAClientThatOutlastsTheirExecutor) {
  fill(Tenure::kAttached);
  remote.reset();
  connection.reset();
  pass(0s);
  EXPECT_EQ(engine.job_count(), 0U);
}

TEST_F(HandlesTest, AnExecutorThatOutlastsTheClientIsToldToCancel) {
  fill(Tenure::kAttached);
  connection.reset();
  pass(1h);
  EXPECT_TRUE(remote->attempts.at(0).orders.cancel);
  remote->succeed(0);
  EXPECT_EQ(count(State::kCancelled), 2U);
}

TEST_F(HandlesTest, AnExecutorThatIsLostClaimsNothing) {
  const JobView job = submit(1, "a", "");
  runner.handle.lost({});
  EXPECT_FALSE(runner.handle.claim(job));
}

TEST_F(HandlesTest, NoSuspectWaitsToRunOnceTheDaemonIsStopping) {
  submit(1, "a", "", {.retries = 1}, Tenure::kDurable);
  commit();
  runner.handle.started(0);
  runner.handle.lost({.failure = {Kind::kCrash}, .culprit = 0});
  pass(1min);
  EXPECT_TRUE(group.has_suspects());
  engine.begin_shutdown();
  EXPECT_FALSE(group.has_suspects());
}

}  // namespace
}  // namespace jobmill::engine
