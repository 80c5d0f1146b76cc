#include <gtest/gtest.h>

#include <jobmill/testing.hpp>

namespace {

class Shares : public jobmill::Task {
 public:
  bool run() override {
    set_result({resource("gpu"), resource("licences"), resource("other")});
    return true;
  }
};
JOBMILL_TASK(Shares, "shares");

TEST(Harness, GivesAJobItsShares) {
  const auto run =
      jobmill::testing::run("shares", {}, {.resources = {{"gpu", "0,1"}, {"licences", "2"}}});
  EXPECT_EQ(run.value, nlohmann::json({"0,1", "2", ""}));
}

int square(int number) {
  if (number == 2) throw jobmill::PermanentError("not two");
  return number * number;
}
JOBMILL_FUNCTION(square, "square", "number");

// In rounds of two children, with a checkpoint after each.
int sum_of_squares(int rounds) {
  auto& job = jobmill::this_job();
  const nlohmann::json saved = job.last_checkpoint();
  for (int round = saved.is_null() ? 0 : saved.get<int>(); round < rounds; ++round) {
    job.spawn("square", {{"number", round}});
    job.spawn("square", {{"number", round}}, {{"priority", 1}});
    job.gather();
    job.checkpoint(round + 1);
  }
  int sum = 0;
  for (const nlohmann::json& outcome : job.gather().outcomes()) sum += outcome.value("value", 0);
  return sum;
}
JOBMILL_FUNCTION(sum_of_squares, "sum_of_squares", "rounds");

TEST(Harness, RunsEachChildOnce) {
  const auto run = jobmill::testing::run("sum_of_squares", {{"rounds", 4}});
  EXPECT_EQ(run.value, 2 * (0 + 1 + 9));
  EXPECT_EQ(run.checkpoint, 4);
  ASSERT_EQ(run.children.size(), 8U);
  EXPECT_EQ(run.children[5].options["priority"], 1);
  EXPECT_EQ(run.children[5].outcome["error"]["message"], "not two");
}

TEST(Harness, StartsFromAGivenCheckpoint) {
  const auto run = jobmill::testing::run("sum_of_squares", {{"rounds", 4}}, {.checkpoint = 3});
  EXPECT_EQ(run.value, 2 * 9);
}

void busy() { throw jobmill::RetryAfter(std::chrono::seconds(30), "too many requests"); }
JOBMILL_FUNCTION(busy, "busy");

TEST(Harness, ShowsWhenAJobWantsToTryAgain) {
  const auto run = jobmill::testing::run("busy", nlohmann::json::array());
  EXPECT_EQ(run.error, "too many requests");
  EXPECT_EQ(run.retry_after, std::chrono::seconds(30));
  EXPECT_FALSE(run.permanent);
}

}  // namespace
