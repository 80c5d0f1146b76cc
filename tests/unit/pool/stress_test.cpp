#include <random>

#include "support.hpp"

namespace jobmill::pool {
namespace {

Settings random_settings(std::mt19937& random) {
  const auto below = [&](std::uint32_t bound) -> std::uint32_t { return random() % bound; };
  return {.grow_when = below(3) == 0 ? GrowWhen::kBusy : GrowWhen::kBlocked,
          .min_threads = {1 + below(4)},
          .max_threads = 1 + below(12),
          .grow_step = {below(3)},
          .shrink_step = {below(3)},
          .batch = below(2) * below(6),
          .idle_timeout = std::chrono::microseconds(below(2000))};
}

TEST_F(PoolTest, EveryJobRunsOnceAmidResizingAndWithdrawal) {
  constexpr int kSubmitters = 3;
  constexpr int kRounds = 400;
  constexpr int kLargestRound = 40;
  start();
  const std::jthread meddler([&](const std::stop_token& stop) {
    std::mt19937 random(testing::UnitTest::GetInstance()->random_seed());
    while (!stop.stop_requested()) {
      pool->configure(random_settings(random));
      pool->submit(pool->withdraw([&](const Work&) { return random() % 2 == 0; }));
      const Report report = pool->report();
      EXPECT_EQ(report.threads, report.running + report.blocked + report.idle);
      EXPECT_LE(pool->waiting(), kSubmitters * kLargestRound);
      std::this_thread::sleep_for(std::chrono::microseconds(random() % 2000));
    }
  });

  const auto submit_rounds = [&](std::uint32_t kind) {
    std::mt19937 random(kind);
    for (int round = 0; round < kRounds; ++round) {
      std::vector<int> runs(1 + random() % kLargestRound);
      std::atomic<std::size_t> left = runs.size();
      std::deque<Job> own;
      for (int& count : runs) {
        const auto body = [&count, &left, dice = random() % 100] {
          if (dice < 2) Pool::set_excused(true);
          if (dice % 50 == 0) std::this_thread::sleep_for(1500us);
          ++count;
          --left;
        };
        Work* const work = &own.emplace_back(body, kind);
        pool->submit({&work, 1});
      }
      ASSERT_TRUE(eventually([&] { return left == 0; }));
      ASSERT_EQ(std::ranges::count(runs, 1), std::ssize(runs));
    }
  };
  std::vector<std::jthread> submitters;
  submitters.reserve(kSubmitters);
  for (int kind = 0; kind < kSubmitters; ++kind) submitters.emplace_back(submit_rounds, kind);
}

// Nothing else calls the pool here, so a lost wake-up would never be made good.
TEST_F(PoolTest, NoJobWaitsBesideWorkersThatParkOrRetire) {
  start({.min_threads = {1}, .idle_timeout = 100us});
  for (int round = 0; round < 1500; ++round) {
    const auto length = std::chrono::microseconds(round % 5 == 0 ? 300 : 0);
    for (int call = 0; call < 4; ++call) submit(1, [=] { std::this_thread::sleep_for(length); });
    ASSERT_TRUE(all_done());
  }
}

}  // namespace
}  // namespace jobmill::pool
