// The client library against the daemon at JOBMILL_SOCKET, which must have the test plugin.
#include <gtest/gtest.h>

#include <jobmill/client.hpp>
#include <set>

namespace jobmill::client {
namespace {

using namespace std::chrono_literals;

Job endless_job() { return {.task = "hold", .args = {{"gate", "/no/such/gate"}}}; }

TEST(Client, CollectsBlockingTimedAndAtOnce) {
  Client client;
  EXPECT_FALSE(client.collect());
  const std::string held = client.run(endless_job());
  EXPECT_FALSE(client.try_collect());
  EXPECT_FALSE(client.collect(20ms));
  EXPECT_FALSE(client.collect(held, 20ms));
  EXPECT_EQ(client.in_flight(), 1);

  client.run({.task = "echo", .args = 7, .request_id = "mine"});
  std::optional<Result> result;
  while (!result) result = client.try_collect();
  EXPECT_EQ(result->request_id(), "mine");
  EXPECT_EQ(result->value(), 7);

  client.call("cancel", {{"request_id", held}});
  EXPECT_EQ(client.collect()->state(), "cancelled");
}

TEST(Client, CollectsByRequestIdInAnyOrder) {
  Client client;
  std::vector<std::string> ids(1000);
  for (std::size_t at = 0; at < ids.size(); ++at) {
    ids[at] = client.run({.task = "echo", .args = at});
  }
  for (std::size_t at = ids.size(); at-- > 0;) EXPECT_EQ(client.collect(ids[at])->value(), at);
  EXPECT_FALSE(client.collect(ids[0]));
}

TEST(Client, SendsEachResultToItsCallback) {
  Client client;
  std::multiset<std::string> seen;
  const Callbacks callbacks{
      .on_result = [&](const Result& result) { seen.insert("ok " + result.request_id()); },
      .on_error =
          [&](const Result& result) { seen.insert(result.state() + ' ' + result.error_kind()); },
      .on_output = [&](JsonView data) { seen.insert("output " + data.string()); }};
  client.run({.task = "hold", .args = {{"say", "hi"}}, .request_id = "a"}, callbacks);
  client.run({.task = "fail"}, callbacks);
  client.run({.task = "nonesuch"}, callbacks);
  client.run({.task = "echo", .options = {{"retrys", 1}}}, callbacks);
  EXPECT_FALSE(client.collect());
  EXPECT_EQ(seen, (std::multiset<std::string>{"ok a", "output hi", "failed exception",
                                              "refused unknown_task", "refused invalid"}));
}

TEST(Client, ReportsProgressToACallbackThatUsesTheClient) {
  Client client;
  Job job = endless_job();
  job.args["note"] = "half";
  job.request_id = "slow";
  client.run(job, {.on_progress = [&](double fraction, const std::string& note) {
               EXPECT_EQ(fraction, 0.5);
               EXPECT_EQ(note, "half");
               client.call("cancel", {{"request_id", "slow"}});
             }});
  EXPECT_EQ(client.collect()->state(), "cancelled");
}

TEST(Client, LosesNoResultToACallbackThatThrows) {
  constexpr int kJobs = 300;
  Client client;
  const Callbacks throwing{.on_result = [](const Result&) { throw std::logic_error("mine"); }};
  for (int job = 0; job < kJobs; ++job) {
    client.run({.task = "echo"}, job % 3 == 0 ? throwing : Callbacks());
  }
  int collected = 0;
  int thrown = 0;
  while (collected + thrown < kJobs) {
    try {
      ASSERT_TRUE(client.collect());
      ++collected;
    } catch (const std::logic_error&) {
      ++thrown;
    }
  }
  EXPECT_EQ(thrown, kJobs / 3);
  EXPECT_FALSE(client.collect());
}

TEST(Client, FloodsTinyQueuesWithoutDeadlock) {
  constexpr int kJobs = 3000;
  Client client;
  client.call("configure", {{"queue", {{"capacity", 4}}}, {"results", {{"capacity", 4}}}});
  const Job job{.task = "echo", .args_text = json_string(std::string(2000, 'x'))};
  for (int sent = 0; sent < kJobs; ++sent) client.run(job);
  int good = 0;
  while (const auto result = client.collect()) {
    good += result->value_text() == job.args_text ? 1 : 0;
  }
  EXPECT_EQ(good, kJobs);
}

TEST(Client, RefusesBadJobsAndGoesOn) {
  Client client;
  EXPECT_THROW(client.run({.task = "echo", .args_text = R"(1,"task":"fail")"}),
               std::invalid_argument);
  EXPECT_THROW(client.run({.task = "echo", .args_text = json_string(std::string(17 << 20, 'x'))}),
               std::invalid_argument);
  EXPECT_THROW(client.call("get", {{"request_id", "nobody"}}), Refusal);
  client.run({.task = "echo", .args_text = "[1,\n2]"});
  EXPECT_EQ(client.collect()->value(), nlohmann::json({1, 2}));
}

TEST(Client, FollowsAJobThatAnotherSubmitted) {
  std::string id;
  {
    Client first;
    id = first.submit({.task = "echo", .args = "kept"});
    ASSERT_TRUE(first.collect()->ok());
  }
  Client second;
  second.follow(id);
  EXPECT_EQ(second.collect()->value(), "kept");
}

TEST(Client, SendsItsSubmitsWhenDestroyed) {
  constexpr int kJobs = 200;
  Client watcher;
  watcher.call("configure", {{"queue", {{"capacity", 4}}}});  // so that most wait for room
  {
    Client leaving;
    leaving.run(endless_job());
    for (int job = 0; job < kJobs; ++job) {
      leaving.submit({.task = "echo", .options = Options{.tag = "left"}},
                     {.on_result = [](const Result&) { ADD_FAILURE() << "a callback ran"; }});
    }
  }
  EXPECT_EQ(watcher.call("wait", {{"tag", "left"}}).at("succeeded"), kJobs);
  watcher.call("wait", {{"task", "hold"}});
}

TEST(Client, ThrowsForTheValueOfAFailure) {
  Client client;
  try {
    client.collect(client.run({.task = "fail", .request_id = "bad"}))->value();
    FAIL() << "it gave a value";
  } catch (const JobFailed& failed) {
    EXPECT_STREQ(failed.what(), "the job bad has no value (exception): it broke");
    EXPECT_EQ(failed.result().state(), "failed");
  }
  EXPECT_THROW(client.collect(client.run({.task = "nonesuch"}))->value(), JobFailed);
  EXPECT_EQ(client.collect(client.run({.task = "echo", .args_text = "null"}))->value(), nullptr);
}

TEST(Client, SendsTypedOptions) {
  Client client;
  const std::string first = client.submit({.task = "echo"});
  const Options options{.priority = -2,
                        .timeout = 1500ms,
                        .retries = 0,
                        .backoff = Options::Backoff{2s, 1min},
                        .rerun = false,
                        .at = Options::Time(24h * 365 * 100),
                        .expires = 24h,
                        .needs = {{"memory", 1 << 20}, {"cpus", 0.5}},
                        .after = {first},
                        .on_failure = Job{.task = "echo", .options = Options{.tag = "alerts"}}};
  ASSERT_TRUE(client.collect(first)->ok());
  const auto stored = client.collect(client.submit({.task = "echo", .options = options}));
  ASSERT_TRUE(stored->ok()) << stored->error_message();
  const nlohmann::json record = client.call("get", {{"request_id", stored->request_id()}});
  const auto expected = nlohmann::json::parse(R"({
      "priority": -2, "timeout": 1.5, "retries": 0, "backoff": {"initial": 2, "max": 60},
      "rerun": false, "at": "2069-12-07T00:00:00.000000Z", "expires": 86400,
      "needs": {"memory": 1048576, "cpus": 0.5},
      "on_failure": {"task": "echo", "args": {}, "tag": "alerts"}})");
  for (const auto& [name, value] : expected.items()) EXPECT_EQ(record.at(name), value) << name;
  EXPECT_EQ(record.at("after").at(0), first);
}

TEST(Client, WorksInAnotherLoop) {
  constexpr int kJobs = 500;
  Client client;
  const Job job{.task = "echo", .args = std::string(2000, 'x')};
  for (int sent = 0; sent < kJobs; ++sent) client.run(job);
  int collected = 0;
  while (true) {
    while (client.try_collect()) ++collected;
    if (client.in_flight() == 0) break;
    pollfd event{client.descriptor(), POLLIN, 0};
    if (client.wants_to_write()) event.events |= POLLOUT;
    ASSERT_EQ(::poll(&event, 1, -1), 1);
  }
  EXPECT_EQ(collected, kJobs);
}

TEST(Client, DoesNotCallAKeptJobRefusedWhenTheDaemonStops) {
  Client client;
  client.run({.task = "echo", .options = {{"durable", true}, {"delay", 3600}}});
  while (client.call("stats").at("waiting") == 0) continue;
  client.run({.task = "exec", .args = {{"argv", {"kill", std::getenv("DAEMON_PID")}}}});
  std::multiset<std::string> states;
  while (const auto result = client.collect()) states.insert(result->state());
  EXPECT_EQ(states, (std::multiset<std::string>{"succeeded", "unknown"}));
}

TEST(Client, StillSubmitsWhileTheDaemonStops) {
  Client client;
  const std::string held = client.run(endless_job());
  while (client.call("stats").at("running") == 0) continue;
  client.run({.task = "exec", .args = {{"argv", {"kill", std::getenv("DAEMON_PID")}}}});
  EXPECT_EQ(client.collect()->state(), "succeeded");
  while (client.collect(client.run({.task = "echo"}))->ok()) continue;
  EXPECT_EQ(client.collect(client.run({.task = "echo"}))->error_kind(), "shutting_down");
  EXPECT_EQ(client.collect(client.submit({.task = "echo"}))->state(), "queued");
  client.call("cancel", {{"request_id", held}});
}

TEST(Client, EndsEveryJobWhenTheDaemonDies) {
  Client client;
  client.run(endless_job());
  client.run({.task = "fail", .args = {{"how", "daemon"}}});
  EXPECT_EQ(client.collect()->error_kind(), "disconnected");
  EXPECT_EQ(client.collect()->state(), "unknown");
  EXPECT_FALSE(client.collect());
  EXPECT_THROW(client.run({.task = "echo"}), ConnectionError);
}

}  // namespace
}  // namespace jobmill::client
