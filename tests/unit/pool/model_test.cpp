// The rule on a seeded model of a machine. JOBMILL_SEEDS sets how many seeds each test tries.
#include "model.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <functional>

#include "base/units.hpp"

namespace jobmill::pool {
namespace {

using namespace std::chrono_literals;
using enum Phase::Type;

using Fill = std::function<void(Model&, std::mt19937&)>;

class ModelTest : public testing::TestWithParam<std::uint32_t> {
 protected:
  static Duration around(Duration usual, std::mt19937& chance) {
    return from_seconds(to_seconds(usual) * std::uniform_real_distribution(0.5, 1.5)(chance));
  }

  // Runs the jobs that `fill` adds under the rule, and gives its time against the best of the
  // sizes.
  double run(const Fill& fill, const std::vector<std::uint32_t>& sizes = {}) {
    Duration best = Duration::max();
    for (const std::uint32_t size : sizes) best = std::min(best, run_once(fill, size));
    const Duration ours = run_once(fill, std::nullopt);
    EXPECT_TRUE(std::ranges::all_of(model->jobs(),
                                    [](const ModelJob& job) { return job.end.has_value(); }));
    EXPECT_TRUE(model->books_are_empty());
    EXPECT_EQ(model->failures(), 0);
    time_lost = ours - best;
    return to_seconds(ours) / to_seconds(best);
  }

  // Over the second half of the run.
  static std::size_t usual(std::vector<std::size_t> by_tick) {
    const auto half = std::span(by_tick).subspan(by_tick.size() / 2);
    std::ranges::sort(half);
    return half[half.size() / 2];
  }

  Model::Hardware hardware;
  std::uint32_t pools = 1;
  std::optional<Model> model;
  Duration time_lost{};  // against the best size

 private:
  Duration run_once(const Fill& fill, std::optional<std::uint32_t> size) {
    std::mt19937 chance(GetParam());
    fill(model.emplace(hardware, pools, GetParam(), size), chance);
    return model->run();
  }
};

TEST_P(ModelTest, TenComputingPoolsRunAboutOneJobACoreInAll) {
  pools = 10;
  hardware.cores = GetParam() % 2 == 0 ? 2 : 8;
  const auto fill = [this](Model& machine, std::mt19937& chance) {
    for (std::uint32_t job = 0; job < 50 * hardware.cores; ++job) {
      machine.add(job % pools, 0, {{kCompute, around(40ms, chance)}});
    }
  };
  EXPECT_LT(run(fill, {1}), 1.1);
  EXPECT_LE(model->most_runnable, hardware.cores + spare_cores(hardware.cores));
  EXPECT_EQ(usual(model->runnable_by_tick), hardware.cores);
}

// Jobs of uneven length can look as if they queued. To find out that they do not takes one trial.
constexpr Duration kWrongTrial = 1500ms;

TEST_P(ModelTest, SleepersOfUnevenLengthAreNotHeldBackForLong) {
  const auto fill = [](Model& machine, std::mt19937& chance) {
    for (int job = 0; job < 8000; ++job) {
      machine.add(0, 0, {{kSleep, from_seconds(std::exponential_distribution(10.0)(chance))}});
    }
  };
  run(fill, {500});
  EXPECT_LT(time_lost, kWrongTrial);
}

TEST_P(ModelTest, AFewSlowJobsAmongQuickOnesDoNotNarrowThePoolForLong) {
  const auto fill = [](Model& machine, std::mt19937& chance) {
    for (int job = 0; job < 40'000; ++job) {
      machine.add(0, 0, {{kSleep, chance() % 4 == 0 ? 200ms : 2ms}});
    }
  };
  run(fill, {500});
  EXPECT_LT(time_lost, kWrongTrial);
  EXPECT_EQ(usual(model->running_by_tick), 500);
}

TEST_P(ModelTest, JobsThatLoadAndThenComputeCrowdOnlyAtFirst) {
  const auto fill = [](Model& machine, std::mt19937& chance) {
    for (int job = 0; job < 2000; ++job) {
      machine.add(0, 0, {{kSleep, around(200ms, chance)}, {kCompute, around(20ms, chance)}});
    }
  };
  EXPECT_LT(run(fill, {32, 64}), 1.1);
  EXPECT_LT(usual(model->runnable_by_tick), 16);
}

TEST_P(ModelTest, AsManyRunAsFitInMemory) {
  pools = 1 + GetParam() % 3;
  hardware.memory = kGiB;
  const auto fill = [this](Model& machine, std::mt19937& chance) {
    for (std::uint32_t job = 0; job < 200; ++job) {
      machine.add(job % pools, 0, {{kTake, 10ms, 50 * kMiB}, {kSleep, around(400ms, chance)}});
    }
  };
  run(fill);
  EXPECT_LE(model->peak_memory, hardware.memory);
  EXPECT_GE(usual(model->running_by_tick), 16);
}

TEST_P(ModelTest, MemoryThatIsTakenLateIsExpectedOnceItHasBeenSeen) {
  hardware.memory = kGiB;
  const auto fill = [](Model& machine, std::mt19937& chance) {
    const auto phases = [&chance] {
      return std::vector<Phase>{
          {kSleep, around(200ms, chance)}, {kTake, 2ms, 100 * kMiB}, {kSleep, 300ms}};
    };
    machine.add(0, 0, phases());
    for (int job = 0; job < 60; ++job) machine.add(0, 0, phases(), 1s);
  };
  run(fill);
  EXPECT_LE(model->peak_memory, hardware.memory);
}

TEST_P(ModelTest, DeclaredMemoryIsKeptFreeFromTheStart) {
  hardware.memory = kGiB;
  const auto fill = [](Model& machine, std::mt19937& chance) {
    for (int job = 0; job < 20; ++job) {
      ModelJob& added =
          machine.add(0, 0, {{kSleep, around(2s, chance)}, {kTake, 2ms, 200 * kMiB}, {kSleep, 1s}});
      added.declared.memory = 200 * kMiB;
    }
  };
  run(fill);
  EXPECT_LE(model->peak_memory, hardware.memory);
  EXPECT_EQ(model->most_running, 4);
}

TEST_P(ModelTest, CallsToANarrowServerSettleNearItsWidth) {
  hardware.server_places = 4 << GetParam() % 4;
  const auto fill = [this](Model& machine, std::mt19937& chance) {
    for (std::uint32_t job = 0; job < 600 * hardware.server_places; ++job) {
      machine.add(0, 0, {{kCall, around(10ms, chance)}});
    }
  };
  EXPECT_LT(run(fill, {2 * hardware.server_places}), 1.15);
  EXPECT_LE(usual(model->running_by_tick), 3 * hardware.server_places);
}

TEST_P(ModelTest, JobsThatPollForALockDoNotGiveUp) {
  const auto fill = [](Model& machine, std::mt19937& /*chance*/) {
    for (int job = 0; job < 12'000; ++job) machine.add(0, 0, {{kPoll, 1ms}});
  };
  EXPECT_LT(run(fill, {1}), 1.25);
  EXPECT_LE(usual(model->running_by_tick), 4);
}

TEST_P(ModelTest, HigherPriorityGoesFirstWhicheverPoolItIsIn) {
  pools = 4;
  run([this](Model& machine, std::mt19937& chance) {
    for (std::uint32_t job = 0; job < 80; ++job) {
      ModelJob& added = machine.add(job % pools, 0, {{kCompute, around(50ms, chance)}});
      added.priority = static_cast<int>(job % pools);
    }
  });
  // Until they have all posted, and while a pool is untried, a few may get in early.
  std::vector<Instant> last_start(pools);
  for (const ModelJob& job : model->jobs()) last_start[job.priority] = *job.start;
  const auto is_early = [&](const ModelJob& job) {
    return job.priority + 1U < pools && *job.start < last_start[job.priority + 1];
  };
  EXPECT_LE(std::ranges::count_if(model->jobs(), is_early), hardware.cores + pools);
}

TEST_P(ModelTest, UsersGetEqualSharesHoweverManyPoolsTheyUse) {
  pools = 6;
  hardware.cores = 4;
  run([this](Model& machine, std::mt19937& chance) {
    for (std::uint32_t job = 0; job < 600; ++job) {
      ModelJob& added = machine.add(job % pools, 0, {{kCompute, around(20ms, chance)}});
      added.seat = job % pools == 0 ? 1 : 0;
      added.priority = added.seat == 0 ? 100 : 0;  // which counts for nothing between users
    }
  });
  const Instant done = *model->jobs()[594].start;
  const auto others = std::ranges::count_if(
      model->jobs(), [&](const ModelJob& job) { return job.seat == 0 && *job.start <= done; });
  EXPECT_NEAR(others, 100, 20);
}

TEST_P(ModelTest, KindsThatWereShortAndTurnLongPassOnlySoFar) {
  run([](Model& machine, std::mt19937& chance) {
    for (std::uint32_t job = 0; job < 60; ++job) {
      machine.add(0, job % 20, {{kCompute, 200us}}, job * 5ms);
    }
    for (std::uint32_t kind = 0; kind < 20; ++kind) {
      machine.add(0, kind, {{kCompute, around(500ms, chance)}}, 1s + kind * 30ms);
    }
  });
  EXPECT_LE(model->most_runnable, hardware.cores + 5 * spare_cores(hardware.cores));
}

TEST_P(ModelTest, JobsWithLongPhasesAreNotPacedBesideAnIdleCore) {
  run([](Model& machine, std::mt19937& chance) {
    for (int job = 0; job < 8; ++job) {
      machine.add(0, 0, {{kSleep, 400ms}, {kCompute, around(1s, chance)}}, job < 6 ? 0s : 10s);
    }
  });
  EXPECT_LT(model->jobs().back().wait(), 10ms);
}

TEST_P(ModelTest, JobsThatDeclareTooLittleOfACoreCountForWhatTheyUse) {
  run([](Model& machine, std::mt19937& chance) {
    for (int job = 0; job < 100; ++job) {
      machine.add(0, 0, {{kCompute, around(50ms, chance)}}).declared.cores = kWholeCore / 1000;
    }
  });
  EXPECT_LE(usual(model->runnable_by_tick), hardware.cores + spare_cores(hardware.cores));
}

TEST_P(ModelTest, AStreamThatSwellsIsNotTakenForACrowd) {
  const auto fill = [](Model& machine, std::mt19937& /*chance*/) {
    for (int job = 0; job < 300; ++job) machine.add(0, 0, {{kSleep, 200ms}}, job * 10ms);
    for (int job = 0; job < 5000; ++job) machine.add(0, 0, {{kSleep, 200ms}}, 3s);
  };
  EXPECT_LT(run(fill, {500}), 1.05);
}

TEST_P(ModelTest, AJobThatNeedsAllCoresIsNotStarved) {
  pools = 2;
  hardware.cores = 4;
  run([](Model& machine, std::mt19937& chance) {
    for (int job = 0; job < 400; ++job) machine.add(0, 0, {{kCompute, around(20ms, chance)}});
    machine.add(1, 0, {{kCompute, 20ms}}, 200ms).declared.cores = 4 * kWholeCore;
  });
  EXPECT_LT(model->jobs().back().wait(), 100ms);
}

// Tasks of two phases each, in three pools, with a short job of another user every 20 ms.
TEST_P(ModelTest, AnyMixIsAsQuickAsTheBestSizeAndLetsShortJobsIn) {
  pools = 3;
  constexpr std::uint32_t kShortKind = 9;
  const auto fill = [this](Model& machine, std::mt19937& chance) {
    const auto any_length = [&chance](Duration least, double times) {
      return from_seconds(to_seconds(least) *
                          std::pow(times, std::uniform_real_distribution()(chance)));
    };
    for (std::uint32_t kind = 0; kind < 4; ++kind) {
      const Phase computing{kCompute, any_length(1ms, 30)};
      const Phase other{chance() % 2 == 0 ? kSleep : kCompute, any_length(2ms, 40)};
      const Duration cpu = computing.length + (other.type == kCompute ? other.length : 0ms);
      const bool computes_first = chance() % 2 == 0;
      for (auto left = 2500ms / cpu; left > 0; --left) {
        std::vector<Phase> phases{computing, other};
        if (!computes_first) std::ranges::reverse(phases);
        for (Phase& phase : phases) phase.length = around(phase.length, chance);
        machine.add(kind % pools, kind, phases);
      }
    }
    for (int job = 1; job < 200; ++job) {
      machine.add(job % pools, kShortKind, {{kCompute, 100us}}, job * 20ms).seat = 1;
    }
  };
  EXPECT_LT(run(fill, {8, 64}), 1.1);
  const auto is_late = [](const ModelJob& job) {
    return job.kind == kShortKind && job.wait() > 10ms;
  };
  EXPECT_LE(std::ranges::count_if(model->jobs(), is_late), 2);
}

std::uint32_t seed_count() {
  const char* given = std::getenv("JOBMILL_SEEDS");
  return given != nullptr ? parse_count(given) : 3;
}

INSTANTIATE_TEST_SUITE_P(Seeds, ModelTest, testing::Range(0U, seed_count()));

}  // namespace
}  // namespace jobmill::pool
