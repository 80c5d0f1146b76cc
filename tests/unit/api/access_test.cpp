// Who may call what, and whose jobs they reach.
#include "fixture.hpp"

namespace jobmill::api {
namespace {

TEST_F(Methods, ThoseThatSteerTheDaemonAreForOperators) {
  for (const char* method : {"pause", "resume", "reload", "workers.add", "workers.dismiss"}) {
    EXPECT_EQ(refusal(alice, method, Json::object()), "forbidden") << method;
  }
  EXPECT_TRUE(surroundings.reloads.empty());
  EXPECT_EQ(refusal(alice, "configure", {{"queue", {{"capacity", 1}}}}), "forbidden");
  EXPECT_EQ(call(alice, "configure", Json::object())["queue"]["capacity"], settings.queue.capacity);
  EXPECT_EQ(call(root, "pause", {{"task", "open"}})["paused"], Json::array({"open"}));
}

TEST_F(Methods, AGrantIsNeededForTheJobAndForEachCallback) {
  EXPECT_EQ(refusal(alice, "submit", {{"task", "closed"}}), "forbidden");
  const Json inner{{"task", "open"}, {"on_failure", {{"task", "closed"}}}};
  EXPECT_EQ(refusal(alice, "submit", {{"task", "open"}, {"on_finish", inner}}), "forbidden");
  EXPECT_EQ(engine.job_count(), 0U);
  EXPECT_EQ(refusal(alice, "submit", {{"task", "open"}}), "");
}

TEST_F(Methods, AnUnknownTaskGivesAwayNoOtherAndLeavesNoTrace) {
  const auto message = [this](FakeCaller& caller) -> std::string {
    return call(caller, "submit", {{"task", "closes"}})["message"];
  };
  EXPECT_NE(message(root).find("closed"), std::string::npos);
  EXPECT_EQ(message(alice).find("closed"), std::string::npos);
  EXPECT_EQ(engine.find_task("closes"), nullptr);
}

TEST_F(Methods, JoiningByKeyNeedsTheGrantToo) {
  const Json job{{"task", "open"}, {"unique_key", "key"}};
  call(alice, "submit", job);
  EXPECT_EQ(call(alice, "submit", job)["joined"], true);
  settings.tasks.clear();
  EXPECT_EQ(refusal(alice, "submit", job), "forbidden");
}

TEST_F(Methods, AUserReachesOnlyTheirOwnJobs) {
  call(alice, "submit", {{"task", "open"}, {"request_id", "job"}});
  for (const char* method : {"get", "wait", "cancel", "retry", "logs", "input"}) {
    EXPECT_EQ(refusal(bob, method, {{"request_id", "job"}}), "unknown_job") << method;
    EXPECT_EQ(refusal(bob, method, {{"request_id", "job"}, {"user", kAlice}}), "forbidden");
  }
  EXPECT_EQ(call(bob, "list", Json::object())["jobs"].size(), 0U);
  EXPECT_EQ(call(bob, "cancel", {{"task", "open"}})["count"], 0);
  EXPECT_EQ(call(bob, "stats", Json::object())["queued"], 0);
  EXPECT_EQ(call(alice, "stats", Json::object())["queued"], 1);
}

TEST_F(Methods, AnOperatorNamesTheUserOnlyWhereTwoHaveTheId) {
  call(alice, "submit", {{"task", "open"}, {"request_id", "job"}, {"args", "hers"}});
  EXPECT_EQ(call(root, "get", {{"request_id", "job"}})["args"], "hers");
  call(bob, "submit", {{"task", "open"}, {"request_id", "job"}, {"args", "his"}});
  EXPECT_EQ(refusal(root, "get", {{"request_id", "job"}}), "conflict");
  EXPECT_EQ(call(root, "get", {{"request_id", "job"}, {"user", std::to_string(kBob)}})["args"],
            "his");
}

TEST_F(Methods, RetryAsksAgainAboutCallbacks) {
  settings.tasks["closed"] = settings.tasks["open"];
  call(alice, "submit",
       {{"task", "open"}, {"request_id", "job"}, {"on_success", {{"task", "closed"}}}});
  fail_all();
  settings.tasks.erase("closed");
  EXPECT_EQ(refusal(alice, "retry", {{"request_id", "job"}}), "forbidden");
  EXPECT_EQ(call(alice, "retry", {{"task", "open"}})["skipped"], 1);
  EXPECT_EQ(call(root, "retry", {{"request_id", "job"}})["state"], "queued");
}

}  // namespace
}  // namespace jobmill::api
