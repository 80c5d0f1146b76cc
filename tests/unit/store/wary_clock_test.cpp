#include "store/wary_clock.hpp"

#include <gtest/gtest.h>

namespace jobmill::store {
namespace {

using namespace std::chrono_literals;

class WaryClockTest : public testing::Test {
 protected:
  // How far ahead of the true date it reads, while the wall clock is off by `error`.
  WallTime::duration read_after(std::chrono::seconds elapsed, std::chrono::seconds error) {
    return clock.read(start + elapsed + error, Instant(elapsed)) - (start + elapsed);
  }

  const WallTime start{std::chrono::days(20'000)};
  WaryClock clock{start, Instant()};
};

TEST_F(WaryClockTest, AShortExcursionNeverPutsItAhead) {
  EXPECT_EQ(read_after(10h, 960h), 0s);
  EXPECT_EQ(read_after(10h + 1s, 0s), 0s);
  EXPECT_EQ(read_after(20h, -960h), -960h);
  EXPECT_EQ(read_after(20h + 1s, 0s), 0s);
  EXPECT_EQ(clock.next_leap(), Instant::max());
}

TEST_F(WaryClockTest, AJumpThatHoldsForAnHourIsBelieved) {
  EXPECT_EQ(read_after(10h, 960h), 0s);
  EXPECT_EQ(clock.next_leap(), Instant(11h));
  EXPECT_EQ(read_after(10h + 59min, 960h), 0s);
  EXPECT_EQ(read_after(11h, 960h), 960h);
}

}  // namespace
}  // namespace jobmill::store
