#include "fixture.hpp"

namespace jobmill::cluster {
namespace {

constexpr const char* kAttempt = "00000000000000bb.7.1";

class HostRules : public Rules {
 public:
  void deliver(const std::string& data) {
    nats.deliver({nats.inboxes.at("jobmill.work"), data, kAcknowledgement});
    settle();
  }

  void deliver_job(const Json& options = Json::object()) {
    deliver(
        Json{{"id", kAttempt}, {"request_id", "theirs"}, {"options", options}, {"args", 1}}.dump());
  }
};

TEST_F(HostRules, AJobIsLetGoOnlyOnceItsOutcomeIsInTheStream) {
  deliver_job();
  EXPECT_EQ(runner.order_of_sending, Words{"theirs"});
  runner.succeed(0, "5");
  const Message outcome = published("jobmill.outcomes.00000000000000bb");
  EXPECT_EQ(Json::parse(outcome.data)["value"], 5);
  EXPECT_EQ(acknowledgements(), Words());
  nats.answer(outcome, {{"seq", 1}});
  EXPECT_EQ(acknowledgements(), Words{"+ACK"});
}

TEST_F(HostRules, AJobThatComesAgainWhileItIsHereRunsOnce) {
  deliver_job();
  deliver_job();
  EXPECT_EQ(runner.order_of_sending.size(), 1U);
}

TEST_F(HostRules, AJobThatMustNotRerunStartsOnlyWithItsClaim) {
  deliver_job({{"rerun", false}});
  const Message claim = published("jobmill.claims.");
  EXPECT_TRUE(runner.attempts.empty());
  nats.answer(claim, {{"seq", 1}});
  settle();
  EXPECT_EQ(runner.attempts.size(), 1U);
}

TEST_F(HostRules, AJobThatNeedsMoreThanThereIsHereIsLeftToOtherHosts) {
  engine.set_resources({{"gpu", 1, {"7"}}});
  deliver_job({{"needs", {{"gpu", 2}}}});
  EXPECT_TRUE(runner.attempts.empty());
  EXPECT_EQ(acknowledgements(), Words{R"(-NAK {"delay":500000000})"});
  deliver_job({{"needs", {{"gpu", 1}, {"licences", 0}}}});
  EXPECT_EQ(runner.attempts.at(0).shares, "gpu=7\n");
}

TEST_F(HostRules, RetriesAndCallbacksAreLeftToTheOwner) {
  deliver_job({{"retries", 5}, {"on_finish", {{"task", "work"}}}});
  runner.fail(0, {engine::Kind::kException, "no"});
  EXPECT_EQ(Json::parse(published("jobmill.outcomes.").data)["error"]["message"], "no");
  EXPECT_EQ(engine.job_count(), 0U);
}

TEST_F(HostRules, AGuestThatIsNotPermittedGoesBack) {
  authority.forbidden = "work";
  deliver_job();
  EXPECT_EQ(acknowledgements(), Words{"-NAK"});
  EXPECT_TRUE(runner.attempts.empty());
}

TEST_F(HostRules, AJobThatWasCancelledOnItsWayDoesNotRun) {
  nats.deliver({"jobmill.cancel.all", kAttempt});
  deliver_job();
  EXPECT_EQ(Json::parse(published("jobmill.outcomes.").data)["error"]["kind"], "interrupted");
  EXPECT_TRUE(runner.attempts.empty());
}

TEST_F(HostRules, WhatIsNoJobIsDropped) {
  deliver("[1]");
  EXPECT_EQ(acknowledgements(), Words{"+TERM"});
}

}  // namespace
}  // namespace jobmill::cluster
