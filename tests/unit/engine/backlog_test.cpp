// What a large backlog holds, and that it holds up nobody else.
#include "fixture.hpp"
#include "heap.hpp"

namespace jobmill::engine {
namespace {

class BacklogTest : public EngineTest {
 protected:
  static std::string text_of(std::size_t bytes) { return std::string(bytes, '1'); }

  JobView store(UserId user, std::size_t bytes, Options options = {}, std::string_view name = "") {
    return submit(user, "a", name, std::move(options), Tenure::kDurable, text_of(bytes));
  }

  void commit_all() {
    while (engine.has_changes()) commit();
  }
};

struct Shape {
  const char* name;
  Tenure tenure;
  std::function<Options(const std::string& number)> options;
  bool fails = false;
};

class LedgerTest : public BacklogTest, public testing::WithParamInterface<Shape> {};

TEST_P(LedgerTest, IsNeverBelowTheHeapAndNotFarAbove) {
  if (heap_in_use() == 0) GTEST_SKIP() << "the heap is not counted in this build";
  constexpr int kJobs = 500;
  constexpr std::size_t kArgs = 2000;
  const Shape& shape = GetParam();
  store(1, 2, {.delay = 1h}, "first");
  commit_all();
  runner.window = shape.fails ? 1 : 0;
  engine.shrink();
  const std::size_t heap_before = heap_in_use();
  const std::size_t ledger_before = engine.memory_held();
  for (int job = 0; job < kJobs; ++job) {
    const std::string number = text_of(30) + std::to_string(job);
    submit(1, "a", number, shape.options(number), shape.tenure, text_of(kArgs));
    commit_all();
    fetch();
    if (shape.fails) runner.fail(0, {.message = text_of(500)});
    commit_all();
  }
  disk = {};
  runner.order_of_sending = std::vector<std::string>();
  engine.shrink();

  const std::size_t heap = (heap_in_use() - heap_before) / kJobs;
  const std::size_t ledger = (engine.memory_held() - ledger_before) / kJobs;
  EXPECT_GE(ledger + 8, heap);
  EXPECT_LE(ledger, 2 * heap);
  const bool is_only_a_stub = shape.tenure != Tenure::kAttached && count(State::kQueued) == 0;
  if (is_only_a_stub && shape.options("1") == shape.options("2")) {
    EXPECT_LT(heap, kArgs);
  }
}

Options with_retry(const std::string& /*number*/) {
  return {.retries = 1, .backoff = Backoff{1h, 1h}};
}

Options with_named_callback(const std::string& number) {
  Options options;
  options.callbacks[kOnFinish] = std::make_shared<Blueprint>(Blueprint{"b", "{}", "x" + number});
  return options;
}

INSTANTIATE_TEST_SUITE_P(
    Shapes, LedgerTest,
    testing::Values(
        Shape{"Attached", Tenure::kAttached, [](auto&) { return Options(); }},
        Shape{"Queued", Tenure::kDurable, [](auto&) { return Options(); }},
        Shape{"Delayed", Tenure::kDurable, [](auto&) { return Options{.delay = 1h}; }},
        Shape{"Keyed", Tenure::kDurable, [](auto& id) { return Options{.unique_key = id}; }},
        Shape{"Dependent", Tenure::kDurable, [](auto&) { return Options{.after = {"first"}}; }},
        Shape{"WithCallback", Tenure::kDurable, with_named_callback},
        Shape{"InBackoff", Tenure::kDurable, with_retry, true},
        Shape{"AttachedInBackoff", Tenure::kAttached, with_retry, true}),
    [](const auto& shape) { return shape.param.name; });

TEST_F(BacklogTest, OnlyTheJobsThatAreNextHaveTheirArgumentsAndOrderHolds) {
  runner.window = 0;
  for (int job = 0; job < 40; ++job) store(1, kMiB, {}, std::to_string(job));
  commit_all();
  fetch();
  store(1, kMiB + 1, {.priority = 1}, "urgent");
  commit_all();
  EXPECT_LT(engine.memory_held(), 10 * kMiB);

  runner.window = 2;
  fetch();
  EXPECT_EQ(runner.order_of_sending, (std::vector<std::string>{"urgent", "0"}));
  EXPECT_EQ(runner.attempts.at(0).args, text_of(kMiB + 1));
  run_all();
  EXPECT_EQ(count(State::kSucceeded), 41U);
  EXPECT_EQ(runner.order_of_sending.back(), "39");
}

TEST_F(BacklogTest, AQueuedStubTakesNoMoreThanASmallJob) {
  engine.set_paused("a", true);
  store(1, 2);
  commit_all();
  const auto memory_for = [this](std::size_t args) {
    const std::size_t before = engine.users().at(0).held.memory;
    store(1, args);
    commit_all();
    return engine.users().at(0).held.memory - before;
  };
  EXPECT_LE(memory_for(9 * kMiB) - 9 * kMiB, 2 * kKiB) << "the first is read ahead";
  EXPECT_LE(memory_for(10'000), memory_for(2));
}

TEST_F(BacklogTest, AJobThatCanStartAtOnceIsNotReadBack) {
  store(1, kMiB);
  commit();
  EXPECT_EQ(runner.attempts.size(), 1U);
  EXPECT_EQ(fetch(), 0U);
}

TEST_F(BacklogTest, ACommitTakesOnlySoMuchFromEachUser) {
  for (int job = 0; job < 20; ++job) store(1, kMiB);
  store(2, 2, {}, "other");
  const Batch batch = engine.take_batch();
  EXPECT_LT(batch.bytes, 6 * kMiB);
  EXPECT_EQ(std::ranges::count(batch.changes, "other", [](auto& each) { return each.record.name; }),
            1);
}

TEST_F(BacklogTest, ALongCascadeTakesManyRoundsAndAnotherUsersFailureOne) {
  std::string last = store(1, 2, {.delay = 1h}, "head").request_id();
  for (int link = 0; link < 5000; ++link) last = store(1, 2, {.after = {last}}).request_id();
  submit(2, "a", "head", {.delay = 1h});
  submit(2, "a", "tail", {.after = {"head"}});
  commit_all();
  engine.cancel(*engine.find(1, "head"));
  engine.cancel(*engine.find(2, "head"));
  const std::uint64_t cascade = engine.last_cascade();
  engine.settle();
  EXPECT_FALSE(engine.find(2, "tail"));
  EXPECT_FALSE(engine.find(1, last)->is_ending());
  EXPECT_TRUE(engine.is_cascading(1, cascade));
  commit_all();
  EXPECT_EQ(engine.job_count(), 0U);
  EXPECT_FALSE(engine.is_cascading(1, cascade));
}

TEST_F(BacklogTest, ParentsWaitWhileTheirCallbacksOverdrawTheShare) {
  constexpr std::size_t kMaxDisk = 4 * kMiB;
  engine.set_limits({.queue = {.max_disk = kMaxDisk}});
  runner.window = 1;
  engine.set_paused("b", true);
  for (int job = 0; job < 40; ++job) store(1, kMaxDisk / 256, with_callback("b"));
  for (int job = 0; job < 200; ++job) {
    const Options options{.after = {store(1, 2).request_id()}};
    submit(1, "b", "", options, Tenure::kDurable);
  }
  for (int round = 0; round < 300; ++round) {
    commit_all();
    fetch();
    if (!runner.attempts.empty()) runner.succeed(0, text_of(kMaxDisk / 64));
  }
  EXPECT_LT(engine.users().at(0).held.disk, kMaxDisk);
  EXPECT_EQ(engine.lane_figures().at(0).holdup, Holdup::kShare);

  engine.set_paused("b", false);
  runner.window = 100;
  run_all();
  EXPECT_EQ(count(State::kSucceeded), 480U);
}

TEST_F(BacklogTest, ValuesThatNoJobCanTakeUpStopAtTheShare) {
  constexpr std::size_t kMaxBytes = 4 * kMiB;
  engine.set_limits({.queue = {.max_bytes = kMaxBytes}});
  submit(1, "b", "slow", {.delay = 1h});
  for (int job = 0; job < 100; ++job) {
    submit(1, "b", "", {.after = {submit(1, "a", "").request_id(), "slow"}});
  }
  pass(0s);
  while (!runner.attempts.empty()) {
    runner.succeed(runner.attempts.begin()->first, text_of(kMaxBytes / 32));
    pass(0s);
  }
  EXPECT_LT(engine.memory_held(), kMaxBytes / 8 * 7);
  EXPECT_GT(count(State::kFailed), 50U);
}

TEST_F(BacklogTest, AttachedJobsWithCallbacksWaitForTheStoreAndOthersDoNot) {
  submit(1, "a", "parent", with_callback("b"));
  submit(1, "a", "plain");
  engine.batch_failed(engine.take_batch(), "full");
  pass(0s);
  EXPECT_EQ(runner.order_of_sending, std::vector<std::string>{"plain"});
}

TEST_F(BacklogTest, AJobBlockedByItsClientLosesItsPlaceOnlyToSomeoneWhoWaits) {
  engine.set_policies([](std::string_view) { return TaskPolicy{.concurrency = 1}; });
  submit(1, "a", "blocked");
  submit(1, "a", "its own");
  pass(0s);
  runner.attempts.at(0).started = engine.now();
  client.set_stalled(true);
  runner.handle.blocked(0, true);
  ClientHandle other = engine.add_client(caller);
  pass(1h);
  EXPECT_FALSE(runner.attempts.at(0).orders.cancel);

  Options options;
  Submission submission{2, "a", "other", "{}", &options};
  engine.submit(authority, other, submission);
  pass(1s);
  ASSERT_TRUE(runner.attempts.at(0).orders.cancel);
  runner.drop(0);
  pass(0s);
  EXPECT_EQ(runner.order_of_sending.back(), "other");
}

}  // namespace
}  // namespace jobmill::engine
