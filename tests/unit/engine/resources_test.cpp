// Shares of resources: who gets them, in what order, and when they come back.
#include "fixture.hpp"

namespace jobmill::engine {
namespace {

class ResourcesTest : public EngineTest {
 protected:
  using Names = std::vector<std::string>;

  // The task "c" is in another plugin.
  ResourcesTest() {
    engine.assign_tasks({{"a", {group}}, {"b", {group}}, {"c", {other.group}}});
    supply({"0", "1"});
  }

  void supply(const Names& gpus) {
    engine.set_resources({{"cpus", 4},
                          {"gpu", static_cast<double>(gpus.size()), gpus},
                          {"licences", 1},
                          {"seats", 1e6}});
  }

  static Options needing(const char* name, double amount, int priority = 0) {
    return {.priority = priority, .needs = {{name, amount}}};
  }

  // Starts all that can start, and gives the names of those that had not, sorted.
  Names start() {
    Names names;
    for (bool had_recalls = true; had_recalls;) {
      pass(0s);
      had_recalls = false;
      for (FakeRunner* each : {&runner, &other}) {
        for (const auto& [slot, attempt] : std::map(each->attempts)) {
          had_recalls |= attempt.recalled;
          if (attempt.recalled) each->drop(slot);
        }
      }
    }
    for (FakeRunner* each : {&runner, &other}) {
      for (auto& [slot, attempt] : each->attempts) {
        if (attempt.started) continue;
        attempt.started = engine.now();
        names.push_back(engine.find(attempt.serial)->request_id());
      }
    }
    std::ranges::sort(names);
    return names;
  }

  std::pair<FakeRunner*, std::uint32_t> place_of(std::string_view name) {
    for (FakeRunner* each : {&runner, &other}) {
      for (const auto& [slot, attempt] : each->attempts) {
        const auto job = each->handle.job_in(slot);
        if (job && job->name() == name) return {each, slot};
      }
    }
    throw std::logic_error("no executor has " + std::string(name));
  }

  std::string shares_of(std::string_view name) {
    const auto [where, slot] = place_of(name);
    return where->attempts.at(slot).shares;
  }

  Names finish(std::string_view name) {
    const auto [where, slot] = place_of(name);
    where->succeed(slot);
    return start();
  }

  double in_use(std::string_view name) {
    const auto all = engine.resource_figures();
    return std::ranges::find(all, name, &ResourceFigures::name)->in_use;
  }

  std::string refusal_of(Options options) {
    try {
      submit(1, "a", "", std::move(options));
    } catch (const Error& error) {
      return error.what();
    }
    return "";
  }

  FakeRunner other{engine, engine.add_group(), Role::kServing};
};

TEST_F(ResourcesTest, AJobIsToldItsItemsAndAmountsMergedWithItsTasks) {
  engine.set_policies([](std::string_view) {
    return TaskPolicy{.defaults = {.needs = {{"gpu", 1}, {"licences", 1}}}};
  });
  submit(1, "a", "merged", {.needs = {{"cpus", 0.5}, {"gpu", 2}}});
  submit(1, "a", "none", {.needs = {{"gpu", 0}, {"licences", 0}}});
  EXPECT_EQ(start(), (Names{"merged", "none"}));
  EXPECT_EQ(shares_of("merged"), "cpus=0.5\ngpu=0,1\nlicences=1\n");
  EXPECT_EQ(shares_of("none"), "");
}

TEST_F(ResourcesTest, WhatCanNeverBeMetIsRefusedUnlessAnotherHostMayMeetIt) {
  EXPECT_EQ(refusal_of(needing("gpus", 1)), "unknown resource 'gpus'; did you mean 'gpu'?");
  EXPECT_TRUE(
      refusal_of(needing("gpu", 3)).starts_with("it needs 3 of 'gpu', and there is only 2"));
  Options parent;
  parent.callbacks[kOnFinish] =
      std::make_shared<Blueprint>(Blueprint{"b", "{}", "", needing("gpu", 3)});
  EXPECT_NE(refusal_of(parent), "");

  FakeRunner owner(engine, engine.add_group(), Role::kServing, FakeRunner::Place::kRemote);
  engine.assign_remote_jobs(owner.group);
  EXPECT_EQ(refusal_of({.remote = true, .needs = {{"gpu", 3}}}), "");
  pass(0s);
  EXPECT_EQ(owner.attempts.size(), 1U);
  EXPECT_EQ(in_use("gpu"), 0);
}

TEST_F(ResourcesTest, OneOrderHoldsAcrossPlugins) {
  submit(1, "a", "a1", needing("licences", 1));
  submit(1, "a", "a2", needing("licences", 1));
  submit(1, "c", "c1", needing("licences", 1));
  submit(1, "c", "urgent", needing("licences", 1, 1));
  submit(2, "c", "other1", needing("licences", 1, -5));
  submit(2, "a", "other2", needing("licences", 1, -5));
  Names order = start();
  while (order.size() < 6) order.push_back(finish(order.back()).at(0));
  EXPECT_EQ(order, (Names{"urgent", "other1", "a1", "other2", "c1", "a2"}));
}

TEST_F(ResourcesTest, ALargeNeedReservesButHoldsUpNoOtherWork) {
  submit(1, "c", "small1", needing("cpus", 1));
  EXPECT_EQ(start(), Names{"small1"});
  submit(1, "a", "large", needing("cpus", 4));
  submit(1, "c", "small2", needing("cpus", 1));
  submit(1, "a", "plain");
  submit(1, "a", "drawing", needing("gpu", 1));
  EXPECT_EQ(start(), (Names{"drawing", "plain"}));
  for (const LaneFigures& lane : engine.lane_figures()) EXPECT_EQ(lane.holdup, Holdup::kResource);
  EXPECT_EQ(finish("small1"), Names{"large"});
  EXPECT_EQ(finish("large"), Names{"small2"});
}

TEST_F(ResourcesTest, SteadyUseOfOneResourceCostsNoTurnAtAnother) {
  submit(2, "a", "other1", needing("licences", 1));
  submit(2, "a", "other2", needing("licences", 1));
  EXPECT_EQ(start(), Names{"other1"});
  submit(1, "a", "both", {.needs = {{"licences", 1}, {"seats", 1}}});
  submit(1, "a", "seated", needing("seats", 1));
  EXPECT_EQ(start(), Names{"seated"});
  EXPECT_EQ(finish("other1"), Names{"both"});
}

TEST_F(ResourcesTest, AnUrgentJobTakesTheShareOfOneThatHasNotStarted) {
  submit(1, "a", "early", needing("licences", 1));
  pass(0s);
  submit(1, "a", "urgent", needing("licences", 1, 1));
  EXPECT_EQ(start(), Names{"urgent"});
}

TEST_F(ResourcesTest, AJobThatIsHeldBackHoardsNothing) {
  engine.set_policies(
      [](std::string_view task) { return TaskPolicy{.concurrency = task == "a" ? 1 : SIZE_MAX}; });
  engine.set_paused("b", true);
  submit(1, "a", "takes the place", {.priority = 2});
  submit(1, "a", "at its limit", needing("cpus", 4, 1));
  submit(1, "b", "paused", needing("cpus", 4, 1));
  submit(1, "no plugin", "lost", needing("cpus", 4, 1), Tenure::kDurable);
  submit(1, "c", "last", needing("cpus", 1));
  commit();
  EXPECT_EQ(start(), (Names{"last", "takes the place"}));
  EXPECT_EQ(in_use("cpus"), 1);
}

TEST_F(ResourcesTest, AnExecutorWithoutCreditKeepsOnlyTheShareOfItsNextJob) {
  runner.window = 1;
  for (int job = 0; job < 10; ++job) submit(1, "a", "", needing("cpus", 1, 1));
  for (int job = 0; job < 10; ++job) submit(1, "c", "", needing("cpus", 1));
  start();
  EXPECT_EQ(runner.attempts.size(), 1U);
  EXPECT_EQ(other.attempts.size(), 2U);
}

TEST_F(ResourcesTest, ALongRunOfGrantsKeepsItsPriority) {
  submit(1, "b", "plain");
  for (int job = 0; job < 90; ++job) submit(1, "a", "", needing("seats", 1, 1));
  pass(0s);
  EXPECT_EQ(runner.order_of_sending.size(), 91U);
  EXPECT_EQ(runner.order_of_sending.back(), "plain");
}

TEST_F(ResourcesTest, AJobInBackoffHoldsNothing) {
  submit(1, "a", "fails", {.retries = 1, .needs = {{"licences", 1}}});
  submit(1, "a", "next", needing("licences", 1));
  start();
  runner.fail(0);
  EXPECT_EQ(start(), Names{"next"});
}

TEST_F(ResourcesTest, AnAbandonedAttemptKeepsItsShareUntilItIsGone) {
  const JobView stuck = submit(1, "a", "stuck", needing("licences", 1));
  submit(1, "c", "next", needing("licences", 1));
  start();
  engine.cancel(stuck);
  pass(1min);
  ASSERT_TRUE(runner.has_stuck_job);
  EXPECT_TRUE(other.attempts.empty());
  runner.handle.lost({.failure = {Kind::kCrash}, .deliberate = true});
  EXPECT_EQ(start(), Names{"next"});
}

TEST_F(ResourcesTest, AJobWhoseOutputIsNotReadLosesAShareThatOthersWaitFor) {
  submit(1, "a", "unread", needing("licences", 1));
  start();
  client.set_stalled(true);
  runner.handle.blocked(0, true);
  pass(1h);
  EXPECT_FALSE(runner.attempts.at(0).orders.cancel);
  submit(1, "c", "next", needing("licences", 1), Tenure::kDetached);
  commit();
  pass(1s);
  EXPECT_TRUE(runner.attempts.at(0).orders.cancel);
}

TEST_F(ResourcesTest, ASuspectWaitsForItsShare) {
  submit(1, "a", "suspect", {.retries = 1, .needs = {{"licences", 1}}});
  submit(1, "c", "next", needing("licences", 1));
  start();
  runner.handle.lost({.failure = {Kind::kCrash}, .culprit = 0});
  EXPECT_EQ(start(), Names{"next"});
  pass(1min);
  EXPECT_TRUE(group.has_suspects());
  FakeRunner quarantine(engine, group, Role::kQuarantine);
  pass(0s);
  EXPECT_TRUE(quarantine.attempts.empty());
  finish("next");
  EXPECT_EQ(quarantine.attempts.at(0).shares, "licences=1\n");
}

TEST_F(ResourcesTest, AnItemIsNotGivenTwiceAcrossAChangeOfTheList) {
  for (const char* name : {"j1", "j2", "j3", "j4"}) submit(1, "a", name, needing("gpu", 1));
  start();
  supply({"1", "2"});
  EXPECT_EQ(start(), Names{"j3"});
  EXPECT_EQ(shares_of("j3"), "gpu=2\n");
  supply({"2", "1", "0"});
  EXPECT_EQ(start(), Names{});
  EXPECT_EQ(finish("j2"), Names{"j4"});
  EXPECT_EQ(shares_of("j4"), "gpu=1\n");
}

TEST_F(ResourcesTest, ANeedThatAReloadPutOutOfReachWaitsAndReservesNothing) {
  submit(1, "a", "large", needing("gpu", 2));
  submit(1, "a", "small", needing("gpu", 1));
  supply({"0"});
  EXPECT_EQ(start(), Names{"small"});
  EXPECT_EQ(finish("small"), Names{});
  EXPECT_EQ(engine.lane_figures().at(0).holdup, Holdup::kResource);
  supply({"0", "1"});
  EXPECT_EQ(start(), Names{"large"});
}

TEST_F(ResourcesTest, AStubIsReadBackOnlyOnceItHasItsShare) {
  const std::string args(10'000, '1');
  submit(1, "a", "first", needing("licences", 1), Tenure::kDurable, args);
  submit(1, "a", "second", needing("licences", 1), Tenure::kDurable, args);
  commit();
  EXPECT_EQ(fetch(), 1U);
  EXPECT_EQ(runner.attempts.at(0).args, args);
  run_all();
  EXPECT_EQ(count(State::kSucceeded), 2U);
}

// It would take minutes if each round looked at the jobs that wait.
TEST_F(ResourcesTest, ABacklogCostsNoMoreThanOneWithoutNeeds) {
  constexpr std::size_t kJobs = 50'000;
  for (std::size_t job = 0; job < kJobs; ++job) submit(1, "a", "", needing("licences", 1));
  EXPECT_LT(engine.memory_held(), kJobs * 200);
  engine.settle();
  while (!runner.attempts.empty()) {
    runner.succeed(runner.attempts.begin()->first);
    engine.settle();
  }
  EXPECT_EQ(count(State::kSucceeded), kJobs);
}

}  // namespace
}  // namespace jobmill::engine
