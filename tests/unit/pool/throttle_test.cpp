#include "pool/throttle.hpp"

#include <gtest/gtest.h>

namespace jobmill::pool {
namespace {

using namespace std::chrono_literals;

// Sixty jobs run throughout. With nothing in its way, each takes 2 ms.
class ThrottleTest : public testing::Test {
 protected:
  static constexpr std::uint32_t kBusy = 60;
  static constexpr Duration kUnhindered = 2ms;

  void SetUp() override {
    throttle.begin_burst(now, 1h);
    run(1s, kUnhindered);
    ASSERT_FALSE(was_limited);
  }

  void run(Duration time, Duration job_length, double blocked_share = 1) {
    constexpr Duration kBetweenReviews = 2ms;
    for (const Instant end = now + time; now < end; now += kBetweenReviews) {
      for (auto left = kBusy * kBetweenReviews / job_length; left > 0; --left) {
        throttle.note_end(now - job_length, job_length, false, throttle.note_start());
      }
      throttle.review(
          {.now = now, .busy = kBusy, .work_waits = true, .blocked_share = blocked_share});
      was_limited |= throttle.limit(0, now) <= kBusy;
    }
  }

  Throttle throttle;
  Instant now = Instant() + 2h;
  bool was_limited = false;
};

TEST_F(ThrottleTest, JobsThatStayBlockedForLongerAreNarrowed) {
  run(200ms, 4 * kUnhindered);
  EXPECT_TRUE(was_limited);
}

TEST_F(ThrottleTest, JobsThatWaitForCoresAreNot) {
  run(200ms, 4 * kUnhindered, 0.55);
  EXPECT_FALSE(was_limited);
}

TEST_F(ThrottleTest, AMomentOfSlownessIsNoCause) {
  for (int moment = 0; moment < 20; ++moment) {
    run(26ms, 4 * kUnhindered);
    run(98ms, kUnhindered);
  }
  EXPECT_FALSE(was_limited);
}

}  // namespace
}  // namespace jobmill::pool
