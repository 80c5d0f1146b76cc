// How a call that waits lives and ends.
#include "fixture.hpp"

namespace jobmill::api {
namespace {

TEST_F(Methods, AWaitEndsWithTheOutcomeOrAtItsDeadline) {
  call(alice, "submit", {{"task", "open"}, {"request_id", "job"}});
  const std::string patient = alice.send("wait", {{"request_id", "job"}});
  EXPECT_EQ(refusal(alice, "wait", {{"request_id", "job"}, {"timeout", 0.001}}), "timeout");
  EXPECT_FALSE(alice.replies.contains(patient));
  runner.succeed(0, "7");
  EXPECT_EQ(await(alice, patient)["value"], 7);
  run_until([this] { return alice.calls().empty(); });
}

TEST_F(Methods, ACallerThatGoesTakesItsCallsWithIt) {
  call(root, "submit", {{"task", "open"}, {"request_id", "job"}});
  const std::size_t answered = root.replies.size();
  root.send("wait", {{"request_id", "job"}});
  root.send("logs", {{"request_id", "job"}, {"follow", true}});
  root.send("reload", Json::object());
  root.send("list", {{"user", "root"}});
  EXPECT_EQ(root.calls().size(), 4U);
  root.leave();
  surroundings.reloads.at(0)({});
  fail_all();
  EXPECT_EQ(root.replies.size(), answered);
}

TEST_F(Methods, ACallerThatDoesNotReadIsNotReadFor) {
  alice.backed_up = true;
  const std::string listing = alice.send("list", Json::object());
  call(bob, "list", Json::object());
  EXPECT_FALSE(alice.replies.contains(listing));
  alice.backed_up = false;
  alice.resume();
  EXPECT_EQ(await(alice, listing)["jobs"], Json::array());
}

TEST_F(Methods, AWatcherThatDoesNotReadIsToldHowMuchItMissed) {
  call(alice, "watch", {{"state", "failed"}});
  call(alice, "submit", {{"task", "open"}});
  call(bob, "submit", {{"task", "open"}});
  alice.backed_up = true;
  fail_all();
  alice.backed_up = false;
  alice.resume();
  ASSERT_EQ(alice.notifications.size(), 1U);
  EXPECT_EQ(alice.notifications[0]["method"], "missed");
  EXPECT_EQ(alice.notifications[0]["params"]["count"], 1);
}

TEST_F(Methods, RetryTakesRoomAsItAppearsAndOutlastsItsCaller) {
  constexpr int kJobs = 1500;
  for (int count = 1; count < kJobs; ++count) alice.send("submit", {{"task", "open"}});
  call(alice, "submit", {{"task", "open"}});
  fail_all();
  engine.set_limits({.queue = {.capacity = 5}});
  alice.send("retry", {{"task", "open"}});
  run_until([this] { return !runner.attempts.empty(); });
  EXPECT_EQ(call(root, "stats", Json::object())["queued"], 5);
  alice.leave();
  fails_jobs = true;
  run_until([this] { return service.persistent_calls.empty() && engine.job_count() == 0; });
  EXPECT_EQ(runner.order_of_sending.size(), 2U * kJobs);
}

TEST_F(Methods, ACancelReachesTheJobsThatARetryHasNotComeTo) {
  constexpr int kJobs = 1500;
  for (int count = 1; count < kJobs; ++count) alice.send("submit", {{"task", "open"}});
  call(alice, "submit", {{"task", "open"}});
  fail_all();
  engine.set_limits({.queue = {.capacity = 5}});
  const std::string retry = alice.send("retry", {{"task", "open"}});
  run_until([this] { return !runner.attempts.empty(); });
  EXPECT_EQ(call(bob, "cancel", {{"task", "open"}})["count"], 0);
  EXPECT_EQ(call(alice, "cancel", {{"task", "open"}})["count"], kJobs);
  await(alice, retry);
  EXPECT_EQ(engine.job_count(), 0U);
}

TEST_F(Methods, ManyRetriesLoadOnlySoMuchWhileTheQueueIsFull) {
  constexpr std::size_t kJobs = 50;
  const std::string start = R"({"task":"open","args":")" + std::string(kMiB, 'x') + R"(","tag":")";
  for (std::size_t number = 0; number < kJobs; ++number) {
    await(alice, alice.send_text("submit", start + std::to_string(number) + R"("})"));
  }
  fail_all();
  engine.set_limits({.queue = {.capacity = 1}});
  for (std::size_t number = 0; number < kJobs; ++number) {
    alice.send("retry", {{"tag", std::to_string(number)}});
  }
  run_until([this] { return engine.job_count() >= 32; });
  for (std::size_t rounds = 0; rounds < kJobs; ++rounds) refusal(bob, "get", {{"request_id", "x"}});
  EXPECT_LT(engine.job_count(), 40U);
  fails_jobs = true;
  run_until([this] { return alice.replies.size() == 2 * kJobs; });
}

TEST_F(Methods, NoCallOvertakesOneThatWaitsForAName) {
  const std::string cancel = root.send("cancel", {{"user", "root"}, {"task", "open"}});
  const std::string unknown = root.send("no_such_method", Json::object());
  call(root, "submit", {{"task", "open"}});
  EXPECT_EQ(await(root, cancel)["count"], 0);
  EXPECT_EQ(await(root, unknown)["code"], -32601);
}

TEST_F(Methods, PagesHoldEachJobOnceWhetherInMemoryOrOnDisk) {
  Json expected = Json::array();
  for (int number = 0; number < 20; ++number) {
    const bool stays = number % 3 == 0;
    Json job{{"task", "open"}, {"args", number}};
    if (stays) job["delay"] = 3600;
    const Json id = call(alice, "submit", job)["request_id"];
    if (!stays) {
      run_until([this] { return !runner.attempts.empty(); });
      runner.succeed(runner.attempts.begin()->first);
      call(alice, "wait", {{"request_id", id}});
    }
    expected.insert(expected.begin(), number);
  }
  for (const int limit : {1, 3, 20, 21}) {
    Json seen = Json::array();
    Json page{{"cursor", nullptr}};
    do {
      page = call(alice, "list", {{"limit", limit}, {"cursor", page["cursor"]}});
      for (const Json& job : page["jobs"]) seen.push_back(job["args"]);
    } while (!page["cursor"].is_null());
    EXPECT_EQ(seen, expected) << limit;
  }
}

}  // namespace
}  // namespace jobmill::api
