#include "fixture.hpp"

namespace jobmill::cluster {
namespace {

class OwnerRules : public Rules {
 public:
  OwnerRules() {
    engine::Options options{.remote = true};
    engine::Submission submission{
        .task = "work", .args = "[1]", .options = &options, .tenure = engine::Tenure::kDetached};
    serial = engine.submit(authority, handle, submission).serial();
  }

  // Stores the job's next attempt, and gives its id.
  std::string store_attempt() {
    const Message job = published("jobmill.jobs.work.");
    nats.answer(job, {{"seq", 1}});
    return Json::parse(job.data).value("id", "");
  }

  void report(const Json& outcome) {
    nats.deliver({nats.inboxes.at(std::string("jobmill-outcomes.") + kOwner), outcome.dump(),
                  kAcknowledgement});
    settle();
  }

  engine::QuietClient client;
  engine::ClientHandle handle = engine.add_client(client);
  engine::Serial serial = 0;
};

TEST_F(OwnerRules, AJobIsPublishedOnlyOnceItIsOnDisk) {
  disk_works = false;
  EXPECT_TRUE(is_silent_on("jobmill.jobs."));
  disk_works = true;
  EXPECT_EQ(Json::parse(published("jobmill.jobs.work.").data)["args"], Json::array({1}));
  EXPECT_TRUE(runner.attempts.empty());
}

TEST_F(OwnerRules, AnOutcomeIsAcknowledgedOnlyOnceItIsOnDisk) {
  const std::string id = store_attempt();
  disk_works = false;
  report({{"id", id}, {"host", "other"}, {"value", 5}});
  EXPECT_EQ(acknowledgements(), Words());
  disk_works = true;
  EXPECT_EQ(acknowledgements(), Words{"+ACK"});
  ASSERT_EQ(outcomes.ended.size(), 1U);
  EXPECT_EQ(outcomes.ended[0].history->host, "other");
}

TEST_F(OwnerRules, AnEarlierAttemptsOutcomeChangesNothing) {
  const std::string first = store_attempt();
  report({{"id", first}, {"error", {{"kind", "interrupted"}}}});
  EXPECT_NE(store_attempt(), first);
  report({{"id", first}, {"value", 5}});
  EXPECT_EQ(acknowledgements(), (Words{"+ACK", "+ACK"}));
  EXPECT_TRUE(outcomes.ended.empty());
}

TEST_F(OwnerRules, AJobThatKillsThreeHostsFails) {
  for (int hosts = 0; hosts < 3; ++hosts) {
    EXPECT_TRUE(outcomes.ended.empty());
    report({{"id", store_attempt()}, {"host_lost", true}, {"error", {{"kind", "interrupted"}}}});
  }
  ASSERT_EQ(outcomes.ended.size(), 1U);
  EXPECT_EQ(outcomes.ended[0].history->failure.value_or(engine::Failure()).kind,
            engine::Kind::kCrash);
}

TEST_F(OwnerRules, ACancelWaitsForNoHostAndTellsThemAll) {
  const std::string id = store_attempt();
  if (const auto job = engine.find(serial)) engine.cancel(*job);
  EXPECT_EQ(published("jobmill.cancel.all").data, id);
  ASSERT_EQ(outcomes.ended.size(), 1U);
  EXPECT_EQ(outcomes.ended[0].state, engine::State::kCancelled);
}

TEST_F(OwnerRules, TheClusterMayGoWhileItsJobsAreOut) {
  store_attempt();
  cluster.reset();
  handle.set_stalled(true);
  handle.disconnect();
  engine.settle();
  engine.audit();
  EXPECT_TRUE(outcomes.ended.empty());
  EXPECT_FALSE(engine.has_changes());
}

}  // namespace
}  // namespace jobmill::cluster
