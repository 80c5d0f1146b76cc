#include "pool/profile.hpp"

#include <gtest/gtest.h>

namespace jobmill::pool {
namespace {

using namespace std::chrono_literals;

Profile computing(Duration each, bool is_helped) {
  Profile profile;
  profile.learn_wall_time(each);
  for (int look = 0; look < 8; ++look) profile.learn_state(true, is_helped, 1);
  return profile;
}

TEST(Profile, OnlyBriefJobsWithHelperThreadsClaimLessThanACore) {
  const Profile helped = computing(5ms, true);
  EXPECT_LT(2 * helped.load(), 2 * kWholeCore);
  EXPECT_GE(3 * helped.load(), 2 * kWholeCore);
  EXPECT_EQ(helped.load_when_runnable(1s), kWholeCore) << "this job has proved long";
  EXPECT_EQ(computing(1s, true).load(), kWholeCore);
  EXPECT_EQ(computing(5ms, false).load(), kWholeCore);

  Profile command = helped;
  command.learn_delegation();
  EXPECT_EQ(command.load(), kWholeCore);
}

}  // namespace
}  // namespace jobmill::pool
