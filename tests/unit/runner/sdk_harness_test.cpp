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

}  // namespace
