#include "pool/sizing.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>

namespace jobmill::pool {
namespace {

using namespace std::chrono_literals;

constexpr Instant kNoon = Instant() + 12h;
constexpr Settings kClassic{.grow_when = GrowWhen::kBusy,
                            .tasks_per_request = 5,
                            .min_threads = {2, true},
                            .max_threads = 32,
                            .grow_step = {3, true},
                            .shrink_step = {1, true}};

// All threads are busy, and all are in the sample.
Observation saturated(std::uint32_t threads, std::uint32_t blocked, std::size_t startable) {
  return {.now = kNoon,
          .cores = 2,
          .threads = threads,
          .busy = threads,
          .work_waited = true,
          .startable = startable,
          .sampled = threads,
          .blocked = blocked};
}

Observation resting(std::uint32_t threads, std::uint32_t expired) {
  return {.now = kNoon, .cores = 2, .threads = threads, .expired = expired};
}

TEST(Sizing, FollowsTheTable) {
  struct Row {
    const char* name;
    Settings settings;
    Observation seen;
    std::uint32_t add;
    std::uint32_t remove;
    Cause cause;
  };
  Observation one_idle = saturated(10, 0, 50);
  one_idle.busy = 9;
  const std::vector<Row> rows{
      {"computing", {}, saturated(2, 0, 0), 0, 0, Cause::kNone},
      {"a free core", {}, saturated(2, 0, 1), 1, 0, Cause::kCores},
      {"blocked: doubles", {}, saturated(16, 16, 900), 20, 0, Cause::kBlocked},
      {"blocked: little work", {}, saturated(16, 16, 3), 3, 0, Cause::kBlocked},
      {"predicted, not seen", {}, saturated(16, 0, 900), 0, 0, Cause::kNone},
      {"near the ceiling", {}, saturated(499, 499, 900), 1, 0, Cause::kBlocked},
      {"at the ceiling", {}, saturated(500, 500, 900), 0, 0, Cause::kNone},
      {"a fixed step", {.grow_step = {7}}, saturated(4, 4, 1), 7, 0, Cause::kBlocked},
      {"below the floor", {.min_threads = {8}}, resting(5, 5), 3, 0, Cause::kFloor},
      {"above the ceiling", {.max_threads = 4}, resting(9, 0), 0, 5, Cause::kCeiling},
      {"the ceiling wins", {.min_threads = {8}, .max_threads = 4}, resting(4, 0), 0, 0, {}},
      {"idle", {}, resting(100, 100), 0, 98, Cause::kIdle},
      {"a trickle", {}, resting(100, 60), 0, 60, Cause::kIdle},
      {"idle, not for long", {}, resting(100, 0), 0, 0, Cause::kNone},
      {"classic: N3 more", kClassic, saturated(10, 0, 1), 15, 0, Cause::kAllBusy},
      {"classic: to the ceiling", kClassic, saturated(25, 0, 1), 7, 0, Cause::kAllBusy},
      {"classic: one is idle", kClassic, one_idle, 0, 0, Cause::kNone},
      {"classic: nothing waits", kClassic, saturated(10, 0, 0), 0, 0, Cause::kNone},
      {"classic: N4 fewer", kClassic, resting(25, 25), 0, 5, Cause::kIdle},
      {"classic: not below N1", kClassic, resting(12, 12), 0, 2, Cause::kIdle},
  };
  for (const Row& row : rows) {
    const Decision decision = decide(row.settings, row.seen, {});
    EXPECT_EQ(decision.add, row.add) << row.name;
    EXPECT_EQ(decision.remove, row.remove) << row.name;
    EXPECT_EQ(decision.cause, row.cause) << row.name;
  }
}

TEST(Sizing, AShrinkStepComesOnceEachIdleTimeout) {
  const Decision first = decide(kClassic, resting(30, 30), {});
  EXPECT_EQ(first.next_look, kClassic.idle_timeout);
  Observation later = resting(25, 25);
  later.now += kClassic.idle_timeout - 1s;
  EXPECT_EQ(decide(kClassic, later, first.memory).remove, 0);
  later.now += 1s;
  EXPECT_EQ(decide(kClassic, later, first.memory).remove, 5);
}

TEST(Sizing, ANewcomerGetsASpareThreadAboveTheDefaultCeilingOnly) {
  Observation seen = saturated(500, 500, 1);
  seen.has_newcomer = true;
  EXPECT_EQ(decide({.spare_threads = 64}, seen, {}).add, 1);
  EXPECT_EQ(decide({}, seen, {}).add, 0);
}

TEST(Sizing, LooksLessOftenWhileTheCoresAreFull) {
  const Memory memory{.width = 100, .interval = kFullWatchInterval, .is_urgent = true};
  Observation seen = saturated(3, 0, 0);
  seen.completed = 1;
  EXPECT_EQ(decide(Settings(), seen, memory).next_look, kWatchInterval);
  seen.core_freed = true;
  EXPECT_LT(decide(Settings(), seen, memory).next_look, kWatchInterval);
  seen.fills_cores = true;
  EXPECT_EQ(decide(Settings(), seen, memory).next_look, kFullWatchInterval);
}

TEST(Sizing, LooksLessOftenAtWorkThatIsHeldBack) {
  const Memory memory{.width = 100, .interval = kFullWatchInterval, .is_urgent = true};
  Observation seen = saturated(3, 3, 0);
  seen.completed = 1;
  seen.is_held_back = true;
  EXPECT_EQ(decide(Settings(), seen, memory).next_look, kFullWatchInterval);
}

TEST(Sizing, LooksLessOftenAtHundredsOfJobs) {
  const Memory memory{.width = 500, .interval = kFullWatchInterval, .is_urgent = true};
  Observation seen = saturated(500, 500, 0);
  seen.completed = 1;
  EXPECT_EQ(decide(Settings(), seen, memory).next_look, kFullWatchInterval);
}

TEST(Sizing, ClaimsAreLookedAtSeldomUnlessAnotherPoolWaits) {
  Observation seen{.now = kNoon, .cores = 2, .threads = 2, .busy = 2, .has_claims = true};
  Decision decision;
  for (int look = 0; look < 20; ++look) decision = decide({}, seen, decision.memory);
  EXPECT_EQ(decision.next_look, 250ms);
  seen.is_awaited = true;
  EXPECT_LT(decide({}, seen, decision.memory).next_look, 1ms);
}

std::uint32_t up_to(std::uint32_t most) { return *rc::gen::inRange(0U, most + 1); }

Settings any_settings() {
  const auto amount = [] { return Amount{up_to(6), up_to(1) == 1}; };
  return {up_to(1) == 1 ? GrowWhen::kBusy : GrowWhen::kBlocked,
          1 + up_to(4),
          amount(),
          1 + up_to(80),
          amount(),
          amount(),
          up_to(5),
          up_to(50) * 1ms};
}

Observation any_observation(Instant now) {
  Observation seen{.now = now, .cores = 1 + up_to(8), .threads = up_to(100)};
  seen.busy = seen.threads - up_to(1) * up_to(seen.threads);
  seen.expired = up_to(seen.threads - seen.busy);
  seen.startable = std::size_t{up_to(1)} * up_to(1000);
  seen.work_waited = seen.startable > 0 || up_to(1) == 1;
  seen.completed = up_to(100);
  seen.sampled = up_to(seen.busy);
  seen.blocked = up_to(seen.sampled);
  return seen;
}

RC_GTEST_PROP(Sizing, KeepsItsBoundsOverAnyHistory, ()) {
  const Settings settings = any_settings();
  Decision decision;
  Instant now = kNoon;
  for (int tick = 0; tick < 20; ++tick) {
    now += up_to(20) * 1ms;
    const Observation seen = any_observation(now);
    decision = decide(settings, seen, decision.memory);
    const std::uint32_t after = seen.threads + decision.add - decision.remove;
    RC_ASSERT(decision.add == 0U || decision.remove == 0U);
    RC_ASSERT(decision.remove <= seen.threads - seen.busy);
    RC_ASSERT(after >= floor_of(settings));
    RC_ASSERT(after <= std::max(ceiling_of(settings), seen.busy));
    RC_ASSERT(decision.width >= 1U && decision.width <= ceiling_of(settings));
    RC_ASSERT(decision.add == 0U || seen.startable > 0U || seen.threads < floor_of(settings));
    // The monitor sleeps for good exactly when there is nothing to watch and nobody to retire.
    RC_ASSERT(decision.next_look.has_value() == (seen.work_waited || after > floor_of(settings)));
  }
}

RC_GTEST_PROP(Sizing, BlockedWorkReachesTheCeilingInFewLooks, ()) {
  const Settings settings{.max_threads = 2 + up_to(500)};
  Decision decision;
  std::uint32_t threads = 2;
  for (int tick = 0; tick < 20; ++tick) {
    decision = decide(settings, saturated(threads, threads, 10'000), decision.memory);
    threads += decision.add;
  }
  RC_ASSERT(threads == settings.max_threads);
}

}  // namespace
}  // namespace jobmill::pool
