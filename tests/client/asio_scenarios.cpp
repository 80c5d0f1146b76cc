// The Asio client against the daemon at JOBMILL_SOCKET, which must have the test plugin.
#include <gtest/gtest.h>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_future.hpp>
#include <jobmill/asio.hpp>
#include <jobmill/client.hpp>
#include <set>
#include <thread>

namespace jobmill::client {
namespace {

namespace asio = boost::asio;

Job held_job() { return {.task = "hold", .args = {{"gate", "/no/such/gate"}, {"note", "held"}}}; }

TEST(Asio, GivesFuturesToManyThreads) {
  asio::thread_pool pool(2);
  AsyncClient client(pool.get_executor());
  constexpr int kThreads = 4;
  std::vector<std::jthread> callers;
  callers.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) {
    callers.emplace_back([&client, thread] {
      for (int job = 0; job < 50; ++job) {
        const nlohmann::json args{thread, job};
        EXPECT_EQ(client.async_run({"echo", args}, asio::use_future).get().value(), args);
      }
    });
  }
  callers.clear();
  const Result stored = client.async_submit({"echo", "kept"}, asio::use_future).get();
  EXPECT_EQ(client.async_follow(stored.request_id(), asio::use_future).get().value(), "kept");
  EXPECT_EQ(client.async_call("count", {}, asio::use_future).get().at("succeeded"), 1);
  EXPECT_THROW(client.async_call("get", {{"request_id", "none"}}, asio::use_future).get(), Refusal);
}

TEST(Asio, FloodsTinyQueuesAndThenLetsTheLoopEnd) {
  constexpr int kJobs = 3000;
  Client().call("configure", {{"queue", {{"capacity", 4}}}, {"results", {{"capacity", 4}}}});
  asio::io_context context;
  AsyncClient client(context.get_executor());
  const Job job{.task = "echo", .args_text = json_string(std::string(4000, 'x'))};
  int good = 0;
  const auto count = [&](const Result& result) {
    good += result.value_text() == job.args_text ? 1 : 0;
  };
  for (int sent = 0; sent < kJobs; ++sent) client.async_run(job, count);
  context.run();
  EXPECT_EQ(good, kJobs);
}

TEST(Asio, CancelsAJobAndAWait) {
  const Job later{
      .task = "echo", .request_id = "later", .options = Options{.delay = std::chrono::hours(1)}};
  Client().submit(later);
  asio::io_context context;
  AsyncClient client(context.get_executor());
  asio::cancellation_signal for_job;
  asio::cancellation_signal for_wait;
  std::set<std::string> ends;
  const auto note = [&](const Result& result) {
    ends.insert(result.state() + ' ' + result.error_kind());
  };
  const auto cancel_both = [&](double /*fraction*/, const std::string& /*note*/) {
    for_job.emit(asio::cancellation_type::terminal);
    for_wait.emit(asio::cancellation_type::terminal);
  };
  client.async_follow("later", asio::bind_cancellation_slot(for_wait.slot(), note));
  client.async_run(held_job(), {.on_progress = cancel_both},
                   asio::bind_cancellation_slot(for_job.slot(), note));
  context.run();
  EXPECT_EQ(ends, (std::set<std::string>{"cancelled ", "unknown aborted"}));
  EXPECT_EQ(Client().call("get", {{"request_id", "later"}}).at("state"), "waiting");
}

TEST(Asio, LosesNoResultToABadJobOrAListenerThatThrows) {
  asio::io_context context;
  AsyncClient client(context.get_executor());
  std::multiset<std::string> ends;
  const auto note = [&](const Result& result) { ends.insert(result.state()); };
  client.async_run({.task = "echo", .args_text = "{"}, note);
  client.async_run({.task = "nonesuch"}, note);
  client.async_run({.task = "hold", .args = {{"say", "hi"}}},
                   {.on_output = [](JsonView data) { throw std::logic_error(data.string()); }},
                   note);
  EXPECT_THROW(context.run(), std::logic_error);
  context.run();
  EXPECT_EQ(ends, (std::multiset<std::string>{"refused", "refused", "succeeded"}));
}

TEST(Asio, FinishesItsSubmitsWhenDestroyed) {
  asio::io_context context;
  std::set<std::string> ends;
  const auto note = [&](const Result& result) {
    ends.insert(result.state() + ' ' + result.error_kind());
  };
  {
    AsyncClient client(context.get_executor());
    const auto too_late = [](double, const std::string&) { ADD_FAILURE() << "a listener ran"; };
    client.async_run(held_job(), {.on_progress = too_late}, note);
    client.async_submit({.task = "echo", .options = Options{.delay = std::chrono::hours(1)}}, note);
  }
  context.run();
  EXPECT_EQ(ends, (std::set<std::string>{"waiting ", "unknown disconnected"}));
}

TEST(Asio, EndsEveryCallWhenTheDaemonDies) {
  asio::thread_pool pool(1);
  AsyncClient client(pool.get_executor());
  auto held = client.async_run(held_job(), asio::use_future);
  auto fatal = client.async_run({"fail", {{"how", "daemon"}}}, asio::use_future);
  EXPECT_EQ(held.get().error_kind(), "disconnected");
  EXPECT_EQ(fatal.get().state(), "unknown");
  EXPECT_THROW(client.async_call("stats", {}, asio::use_future).get(), ConnectionError);
}

}  // namespace
}  // namespace jobmill::client
