#include "pool/crowd.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cmath>
#include <thread>

#include "pool/niceness.hpp"
#include "support.hpp"

namespace jobmill::pool {
namespace {

int niceness_after(const Crowd::Sample& sample) {
  Crowd crowd;
  crowd.review(sample);
  return crowd.niceness();
}

TEST(Crowd, IsNotMadeOfAFewJobsForEachCore) {
  EXPECT_EQ(niceness_after({.cores = 2, .busy = 12, .looks = 8, .members = 8}), 0);
  EXPECT_EQ(niceness_after({.cores = 64, .busy = 200, .looks = 8, .members = 8}), 0);
}

TEST(Crowd, IsNotInferredFromChanceLooksAmongSleepers) {
  EXPECT_EQ(niceness_after({.cores = 2, .busy = 500, .looks = 8, .members = 2}), 0);
}

RC_GTEST_PROP(Crowd, WeighsAboutTwoJobsACore, ()) {
  const auto cores = *rc::gen::inRange(1U, 32U);
  const auto busy = *rc::gen::inRange(8 * cores, 564U);
  const double weight = busy / std::pow(1.25, niceness_after({cores, busy, 8, 8}));
  RC_ASSERT(weight / cores > 1.7);
  RC_ASSERT(weight / cores < 2.3);
}

TEST(Crowd, OutlastsOneQuietLookButNotMany) {
  const Crowd::Sample quiet{.cores = 2, .busy = 200, .looks = 8};
  Crowd crowd;
  crowd.review({.cores = 2, .busy = 200, .looks = 8, .members = 8});
  const int at_first = crowd.niceness();
  crowd.review(quiet);
  EXPECT_EQ(crowd.niceness(), at_first);
  for (int look = 0; look < 20; ++look) crowd.review(quiet);
  EXPECT_EQ(crowd.niceness(), 0);
}

TEST(Crowd, EndsWithItsJobs) {
  Crowd crowd;
  crowd.review({.cores = 2, .busy = 200, .looks = 8, .members = 8});
  crowd.review({.cores = 2});
  EXPECT_EQ(crowd.niceness(), 0);
}

int own_value() { return ::getpriority(PRIO_PROCESS, 0); }

class NicenessTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!niceness.is_reversible()) GTEST_SKIP() << "a thread could not get its priority back";
  }

  const int usual = own_value();
  Niceness niceness;
};

TEST_F(NicenessTest, AThreadThatHasInheritedItIsRestoredToo) {
  std::jthread([this] {
    EXPECT_TRUE(niceness.add(::gettid(), 3));
    niceness.watch_for_heirs();
    std::jthread([this] {
      EXPECT_EQ(own_value(), usual + 3);
      niceness.restore_all();
      EXPECT_EQ(own_value(), usual);
    }).join();
    EXPECT_EQ(own_value(), usual);
  }).join();
}

TEST_F(NicenessTest, AThreadKeepsAValueOfItsOwn) {
  std::jthread([this] {
    ::setpriority(PRIO_PROCESS, 0, usual + 3);
    EXPECT_TRUE(niceness.add(::getpid(), 3));
    EXPECT_FALSE(niceness.add(::gettid(), 3));
    niceness.watch_for_heirs();
    niceness.restore_all();
    EXPECT_EQ(own_value(), usual + 3);
  }).join();
}

class CrowdInPoolTest : public PoolTest {
 protected:
  void SetUp() override {
    if (!Niceness().is_reversible()) GTEST_SKIP() << "a thread could not get its priority back";
  }

  void TearDown() override {
    is_over = true;
    all_asleep.open();
    PoolTest::TearDown();
  }

  const int usual = own_value();
  Gate all_asleep;
  std::atomic<pid_t> first_to_end = 0;
  std::atomic<bool> is_over = false;
};

TEST_F(CrowdInPoolTest, AWorkerGetsItsPriorityBackWhileTheRestGoOn) {
  constexpr int kJobs = 24;
  start();
  submit(kJobs, [this] {
    all_asleep.block();
    while (own_value() == usual && first_to_end == 0 && !is_over) continue;
    if (pid_t none = 0; !first_to_end.compare_exchange_strong(none, ::gettid())) gate.compute();
  });
  ASSERT_TRUE(eventually([this] { return all_asleep.arrived() == kJobs; }));
  all_asleep.open();
  ASSERT_TRUE(eventually([this] { return done == 1; }));
  EXPECT_TRUE(eventually([this] { return ::getpriority(PRIO_PROCESS, first_to_end) == usual; }));
}

}  // namespace
}  // namespace jobmill::pool
