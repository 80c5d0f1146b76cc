#include "store/codec.hpp"

#include <gtest/gtest.h>

#include "base/error.hpp"
#include "base/job_options.hpp"
#include "base/json_object.hpp"
#include "protocol/records.hpp"
#include "protocol/requests.hpp"

namespace jobmill::store {
namespace {

TEST(Codec, EveryOptionComesBackAsItWasWritten) {
  const std::string text =
      R"({"priority":-3,"timeout":1.5,"retries":2,"backoff":{"initial":0.25,"max":9},"rerun":false,)"
      R"("delay":0,"at":"2030-01-31T12:00:00.000001Z","expires":60,"cluster":true,)"
      R"("needs":{"cpus":0.5,"gpu":0,"memory":4294967296},"tag":"t","key":"c","unique_key":"k","debounce":5,)"
      R"("cwd":{"$bytes":"L/8="},"after":["a","b"],"after_finished":["c"],)"
      R"("on_success":{"task":"s","args":{"x":[1]}},)"
      R"("on_failure":{"task":"f","request_id":"id","args":{},"tag":"inner"},)"
      R"("on_finish":{"task":"e","args":{},"on_finish":{"task":"last","args":{}}}})";
  protocol::JsonReader reader;
  const protocol::JsonValue stored = reader.read(text);
  for_each_job_option([&](const JobOption& option, auto /*form*/, auto /*member*/) {
    EXPECT_TRUE(stored[option.name].present()) << option.name;
  });
  EXPECT_EQ(protocol::options_json(decode_options(stored)), text);
  EXPECT_EQ(protocol::options_json(protocol::read_options(stored)), text);

  // A job with any one of them must not be taken for one with none, whose options it would share.
  EXPECT_TRUE(engine::Options().empty());
  EXPECT_FALSE(engine::Options{.lineage = std::make_shared<engine::Lineage>()}.empty());
  stored.for_each_member([](std::string_view name, protocol::JsonValue value) {
    const std::string alone = '{' + json_string(name) + ':' + std::string(value.raw()) + '}';
    EXPECT_FALSE(protocol::read_options(protocol::JsonReader().read(alone)).empty()) << name;
  });
}

TEST(Codec, WhatAClientMayNotSendStillOpens) {
  protocol::JsonReader reader;
  const protocol::JsonValue stored =
      reader.read(R"({"timeout":0,"cwd":"relative","unheard_of":1})");
  EXPECT_THROW(protocol::read_options(stored), Error);
  EXPECT_EQ(decode_options(stored), (engine::Options{.timeout = Duration(), .cwd = "relative"}));
}

}  // namespace
}  // namespace jobmill::store
