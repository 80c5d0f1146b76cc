#include <gtest/gtest.h>

#include <jobmill/job.hpp>
#include <set>

#include "base/job_options.hpp"

namespace jobmill::client {
namespace {

TEST(TypedOptions, LeaveOutWhatIsNotSet) { EXPECT_EQ(nlohmann::json(Options()).dump(), "{}"); }

TEST(TypedOptions, CoverTheTableOfJobOptions) {
  const Options::Seconds second(1);
  const Job next{.task = "echo"};
  const nlohmann::json written = Options{.priority = 0,
                                         .timeout = second,
                                         .retries = 0,
                                         .backoff = Options::Backoff(),
                                         .rerun = false,
                                         .delay = second,
                                         .at = Options::Time(),
                                         .expires = second,
                                         .cluster = true,
                                         .needs = {{"gpu", 1}},
                                         .tag = "t",
                                         .key = "k",
                                         .unique_key = "u",
                                         .debounce = second,
                                         .cwd = "/",
                                         .after = {"a"},
                                         .after_finished = {"b"},
                                         .on_success = next,
                                         .on_failure = next,
                                         .on_finish = next,
                                         .admit_timeout = second,
                                         .durable = true};
  std::set<std::string> expected{"admit_timeout", "durable"};
  for_each_job_option([&](const JobOption& option, auto, auto) { expected.emplace(option.name); });
  std::set<std::string> names;
  for (const auto& member : written.items()) names.insert(member.key());
  EXPECT_EQ(names, expected);
}

}  // namespace
}  // namespace jobmill::client
