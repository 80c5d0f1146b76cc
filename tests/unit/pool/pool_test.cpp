#include <gmock/gmock.h>
#include <sched.h>

#include <set>

#include "support.hpp"

namespace jobmill::pool {
namespace {

using testing::HasSubstr;

TEST_F(PoolTest, StartsWithItsFloor) {
  start({.tasks_per_request = 3, .min_threads = {2, true}});
  EXPECT_EQ(pool->report().threads, 6);
  EXPECT_EQ(pool->report().idle, 6);
}

TEST_F(PoolTest, RunsWhatIsQueuedBeforeItEnds) {
  start();
  submit(200, [] { std::this_thread::sleep_for(1ms); });
  pool.reset();
  EXPECT_EQ(done, 200);
}

TEST_F(PoolTest, OneWorkerKeepsTheOrderAcrossKindsAndSlowBatches) {
  start({.max_threads = 1});
  teach_light_work();
  std::vector<int> order;
  std::vector<Work*> work;
  for (int number = 0; number < 3000; ++number) {
    const auto body = [&order, number] {
      order.push_back(number);
      if (number % 500 == 7) std::this_thread::sleep_for(5ms);
    };
    work.push_back(make(1, body, number % 100 == 99 ? 1 : 0).front());
  }
  pool->submit(work);
  ASSERT_TRUE(all_done());
  EXPECT_TRUE(std::ranges::is_sorted(order));
}

TEST_F(PoolTest, GrowsForBlockedWorkAndReturnsToItsFloor) {
  start({.min_threads = {3}, .max_threads = 15, .idle_timeout = 20ms});
  submit_blocking(200);
  ASSERT_TRUE(arrivals_reach(15));
  ASSERT_TRUE(eventually([&] { return pool->report().blocked == 15; }));
  EXPECT_EQ(pool->waiting(), 185);
  gate.open();
  ASSERT_TRUE(all_done());
  ASSERT_TRUE(threads_become(3));
  EXPECT_EQ(most_alive, 15);
  EXPECT_THAT(pool->report().last_change.data(), HasSubstr("idle"));
}

TEST_F(PoolTest, ShrinksUnderATrickle) {
  start({.idle_timeout = 100ms});
  submit_blocking(40);
  ASSERT_TRUE(arrivals_reach(40));
  gate.open();
  EXPECT_TRUE(eventually([&] {
    submit(1, [] {});
    return all_done() && alive == 2;
  }));
}

TEST_F(PoolTest, ComputingWorkGetsAboutOneThreadACore) {
  start();
  submit(200, [] { compute_for(1ms); });
  ASSERT_TRUE(all_done());
  EXPECT_LE(most_alive, 2 * kCores);
}

TEST_F(PoolTest, WorkInAHelperThreadCountsAsComputing) {
  start();
  submit(60, [] { std::thread([] { compute_for(5ms); }).join(); });
  ASSERT_TRUE(all_done());
  EXPECT_LE(most_running, 4 * kCores);
}

TEST_F(PoolTest, DoesNotGrowWhenOthersTakeTheCpu) {
  std::vector<std::jthread> rivals(std::size_t{3} * usable_cores());
  for (std::jthread& rival : rivals) {
    rival = std::jthread([](const std::stop_token& stop) {
      while (!stop.stop_requested()) continue;
    });
  }
  start();
  submit(100, [] { compute_for(1ms); });
  ASSERT_TRUE(all_done());
  EXPECT_LE(most_alive, 2 * kCores);
}

TEST_F(PoolTest, FollowsAKindThatTurnsFromSleepingToComputing) {
  start();
  submit(1000, [] { std::this_thread::sleep_for(5ms); });
  submit(300, [] { compute_for(1ms); });
  ASSERT_TRUE(all_done());
  EXPECT_GT(most_running.exchange(0), 4 * kCores);
  submit(100, [] { compute_for(1ms); });
  ASSERT_TRUE(all_done());
  EXPECT_LE(most_running, 3 * kCores);
}

TEST_F(PoolTest, JobsThatWaitForEachOtherAllStart) {
  start();
  submit_blocking(100);
  submit(1, [&] { gate.open(); });
  EXPECT_TRUE(all_done());
}

TEST_F(PoolTest, ALockConvoyDoesNotReachTheCeiling) {
  start();
  std::mutex mutex;
  submit(2000, [&] {
    const std::scoped_lock lock(mutex);
    compute_for(100us);
  });
  ASSERT_TRUE(all_done());
  EXPECT_LT(most_alive, 250);
}

TEST_F(PoolTest, ShortWorkPassesWorkThatFillsTheCores) {
  start();
  submit(20, [&] { gate.compute(); });
  ASSERT_TRUE(arrivals_reach(kCores));
  submit(50, [] {}, 1);
  ASSERT_TRUE(eventually([&] { return done == 50; }));
  EXPECT_LE(gate.arrived(), kCores + 1);
}

TEST_F(PoolTest, AStuckJobStrandsNoneOfItsBatch) {
  for (const std::uint32_t batch : {0, 5}) {
    Gate stuck;
    start({.batch = batch});
    teach_light_work();
    std::vector<Work*> work = make(1, [&] { stuck.block(); });
    std::ranges::copy(make(100, [] {}), std::back_inserter(work));
    pool->submit(work);
    EXPECT_TRUE(eventually([&] { return done == made - 1; }));
    stuck.open();
    pool.reset();
  }
}

TEST_F(PoolTest, LightWorkThatComesPieceByPieceGetsPastAStuckJob) {
  start();
  teach_light_work();
  submit_blocking(1);
  ASSERT_TRUE(arrivals_reach(1));
  for (int piece = 0; piece < 100; ++piece) submit(1, [] {});
  EXPECT_TRUE(eventually([this] { return done == made - 1; }));
}

TEST_F(PoolTest, WithdrawsFromTheQueueAndFromBatches) {
  start({.max_threads = 1, .batch = 4});
  const std::vector<Work*> work = make(10, [&] { gate.block(); });
  pool->submit(work);
  ASSERT_TRUE(arrivals_reach(1));
  EXPECT_EQ(pool->waiting(), 9);
  const std::set<const Work*> unwanted{work[0], work[2], work[8]};
  EXPECT_THAT(pool->withdraw([&](const Work& piece) { return unwanted.contains(&piece); }),
              testing::ElementsAre(work[2], work[8]));
  gate.open();
  pool.reset();
  EXPECT_EQ(done, 8);
}

TEST_F(PoolTest, JobsOfManyStepsTakeTurns) {
  start({.max_threads = 1});
  std::string steps;
  std::vector<Work*> work;
  for (const int index : {0, 1}) {
    work.push_back(&jobs.emplace_back([&, index] {
      steps += "ab"[index];
      if (steps.size() <= 6) pool->submit({&work[index], 1});
      ++done;
    }));
  }
  pool->submit(work);
  ASSERT_TRUE(eventually([&] { return done == 8; }));
  EXPECT_EQ(steps, "abababab");
}

TEST_F(PoolTest, ConfigureMovesFloorAndCeilingUnderLoad) {
  start();
  pool->configure({.min_threads = {12}});
  EXPECT_EQ(pool->report().threads, 12);
  submit_blocking(8);
  ASSERT_TRUE(arrivals_reach(8));
  pool->configure({.max_threads = 3});
  ASSERT_TRUE(threads_become(8));
  gate.open();
  ASSERT_TRUE(all_done());
  EXPECT_TRUE(threads_become(3));
}

TEST_F(PoolTest, ExcusedWorkersAreReplacedAboveTheCeiling) {
  start({.max_threads = 2});
  submit(6, [&] {
    Pool::set_excused(true);
    gate.block();
  });
  submit(10, [] {});
  ASSERT_TRUE(eventually([&] { return done == 10 && gate.arrived() == 6; }));
  EXPECT_EQ(pool->report().blocked, 6);
  gate.open();
  ASSERT_TRUE(all_done());
  EXPECT_TRUE(threads_become(2));
}

TEST_F(PoolTest, ADemotedWorkerTakesNoMoreWork) {
  start();
  submit(3 * kCores, [&] {
    const sched_param none{};
    ::sched_setscheduler(0, SCHED_IDLE, &none);
    gate.block();
    std::this_thread::sleep_for(25ms);
  });
  ASSERT_TRUE(arrivals_reach(3 * kCores));
  gate.open();
  ASSERT_TRUE(all_done());
  submit(50, [] { EXPECT_NE(::sched_getscheduler(0), SCHED_IDLE); });
  EXPECT_TRUE(all_done());
}

TEST_F(PoolTest, CarriesOnWhenThreadsCannotBeMade) {
  static std::atomic<int> allowed;
  allowed = 3;
  machine.start_worker = [](void* (*body)(void*), void* argument) {
    return allowed-- > 0 ? start_thread(body, argument) : EAGAIN;
  };
  start();
  submit_blocking(10);
  ASSERT_TRUE(eventually(
      [&] { return std::string(pool->report().last_change.data()).contains("cannot"); }));
  EXPECT_TRUE(threads_become(3));
  allowed = 100;
  EXPECT_TRUE(arrivals_reach(10));
}

TEST_F(PoolTest, WorkersHaveFullStacks) {
  start();
  std::size_t bytes = 0;
  submit(1, [&] {
    pthread_attr_t attributes;
    ::pthread_getattr_np(::pthread_self(), &attributes);
    ::pthread_attr_getstacksize(&attributes, &bytes);
    ::pthread_attr_destroy(&attributes);
  });
  ASSERT_TRUE(all_done());
  EXPECT_GE(bytes, 8 << 20);
}

TEST_F(PoolTest, LooksFurtherAheadForLightWork) {
  start({.max_threads = 2});
  submit(10, [] { std::this_thread::sleep_for(5ms); }, 1);
  ASSERT_TRUE(all_done());
  EXPECT_EQ(pool->lookahead(), 16);
  teach_light_work();
  EXPECT_GT(pool->lookahead(), 16);
  EXPECT_LE(pool->lookahead(), 4096);
}

TEST_F(PoolTest, TheClassicRuleGrowsByItsStepEvenForComputingWork) {
  start({.grow_when = GrowWhen::kBusy,
         .tasks_per_request = 2,
         .min_threads = {1, true},
         .max_threads = 9,
         .grow_step = {2, true},
         .batch = 1});
  for (const int threads : {2, 2, 6, 6, 6, 6, 9, 9, 9}) {
    submit(1, [&] { gate.compute(); });
    ASSERT_TRUE(arrivals_reach(made));
    ASSERT_TRUE(threads_become(threads));
  }
}

class PollingTest : public PoolTest {
 protected:
  void poll() override {
    if (!is_fed.exchange(false)) return;
    poller = std::this_thread::get_id();
    pool->submit(fetched);
  }

  std::atomic<bool> is_fed = false;
  std::vector<Work*> fetched;
  std::thread::id poller;
};

TEST_F(PollingTest, WorkFetchedInAPollRuns) {
  start({.min_threads = {1}});
  std::thread::id runner;
  fetched = make(1, [&] { runner = std::this_thread::get_id(); });
  submit(1, [&] { is_fed = true; });
  ASSERT_TRUE(all_done());
  EXPECT_EQ(runner, poller);
}

}  // namespace
}  // namespace jobmill::pool
