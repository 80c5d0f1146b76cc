// An engine with one client, and one runner for the tasks "a" and "b".
#pragma once

#include "fake_disk.hpp"
#include "fakes.hpp"

namespace jobmill::engine {

using namespace std::chrono_literals;

class EngineTest : public testing::Test {
 protected:
  EngineTest() {
    engine.assign_tasks({{"a", {group}}, {"b", {group}}});
    runner.window = 100;
    pass(0s);
  }

  // Its prerequisites must be unfinished.
  JobView submit(UserId user, std::string_view task, std::string_view name, Options options = {},
                 Tenure tenure = Tenure::kAttached, std::string_view args = "{}") {
    Submission submission{user, task, name, args, &options, tenure};
    for (std::size_t place = 0; place < options.prerequisite_count(); ++place) {
      submission.prerequisites.push_back(
          {engine.find(user, options.prerequisite_id(place))->serial()});
    }
    return engine.submit(authority, client, submission);
  }

  void pass(Duration time) {
    elapsed += time;
    engine.set_time(Instant(1h) + elapsed,
                    WallTime(24h) + std::chrono::floor<WallTime::duration>(elapsed));
    do {
      engine.settle();
    } while (engine.next_deadline() <= engine.now());
    engine.audit();
  }

  void commit() {
    Batch batch = engine.take_batch();
    disk.write(batch);
    engine.batch_committed(batch);
    pass(0s);
  }

  // Gives how many the engine wanted.
  std::size_t fetch() {
    const std::vector<Fetch> wanted = engine.take_fetches();
    for (const Fetch& each : wanted) engine.fetched(disk.filled(each));
    pass(0s);
    return wanted.size();
  }

  // Lets jobs succeed and time pass, for longer than any test's jobs need.
  void run_all() {
    for (int round = 0; round < 100 && engine.job_count() > 0; ++round) {
      while (!runner.attempts.empty()) runner.succeed(runner.attempts.begin()->first);
      commit();
      fetch();
      pass(1s);
    }
  }

  // How many jobs are in the state, or have ended in it.
  std::uint64_t count(State state) {
    std::uint64_t total = 0;
    for (const LaneFigures& lane : engine.lane_figures()) total += lane.counts[state];
    return total;
  }

  static Options with_callback(const char* task) {
    Options options;
    options.callbacks[kOnFinish] = std::make_shared<Blueprint>(Blueprint{task, "{}"});
    return options;
  }

  QuietObserver observer;
  QuietClient caller;
  FakeAuthority authority;
  FakeDisk disk;
  Engine engine{observer, 1000};
  GroupHandle group = engine.add_group();
  FakeRunner runner{engine, group, Role::kServing};
  ClientHandle client = engine.add_client(caller);
  Duration elapsed{};
};

}  // namespace jobmill::engine
