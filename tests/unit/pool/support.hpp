// Jobs, gates and a pool on a pretend machine, for the tests that use real threads.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "pool/pool.hpp"

namespace jobmill::pool {

using namespace std::chrono_literals;

inline testing::AssertionResult eventually(const std::function<bool()>& condition) {
  const Instant deadline = Clock::now() + 60s;
  while (!condition()) {
    if (Clock::now() > deadline) return testing::AssertionFailure() << "it never held";
    std::this_thread::sleep_for(200us);
  }
  return testing::AssertionSuccess();
}

class Job final : public Work {
 public:
  explicit Job(std::function<void()> body = {}, std::uint32_t of_kind = 0)
      : body_(std::move(body)) {
    kind = of_kind;
  }
  void run() noexcept override { body_(); }
  Needs needs() const override { return declared; }

  Needs declared;

 private:
  std::function<void()> body_;
};

// Holds the jobs that come to it until it is opened.
class Gate {
 public:
  void block() {
    std::unique_lock lock(mutex_);
    ++arrived_;
    opened_.wait(lock, [this] { return is_open_.load(); });
  }
  void compute() {
    ++arrived_;
    while (!is_open_) continue;
  }
  void open() {
    const std::scoped_lock lock(mutex_);
    is_open_ = true;
    opened_.notify_all();
  }
  int arrived() const { return arrived_; }

 private:
  std::mutex mutex_;
  std::condition_variable opened_;
  std::atomic<bool> is_open_ = false;
  std::atomic<int> arrived_ = 0;
};

inline void compute_for(Duration length) {
  const Duration end = thread_usage().cpu + length;
  while (thread_usage().cpu < end) continue;
}

inline void raise_to(std::atomic<int>& peak, int value) {
  for (int seen = peak; seen < value && !peak.compare_exchange_weak(seen, value);) continue;
}

class PoolTest : public testing::Test, protected Hooks {
 protected:
  static constexpr int kCores = 2;

  void TearDown() override {
    gate.open();
    pool.reset();
    EXPECT_EQ(alive, 0);
  }

  void worker_started() override { raise_to(most_alive, ++alive); }
  void worker_stopping() override { --alive; }

  void start(const Settings& settings = {}) {
    pool.emplace(settings, static_cast<Hooks&>(*this), machine);
  }

  std::vector<Work*> make(int count, const std::function<void()>& body, std::uint32_t kind = 0) {
    const auto counted = [this, body] {
      raise_to(most_running, ++running);
      body();
      --running;
      ++done;
    };
    std::vector<Work*> work(count);
    for (Work*& piece : work) piece = &jobs.emplace_back(counted, kind);
    made += count;
    return work;
  }
  void submit(int count, const std::function<void()>& body, std::uint32_t kind = 0) {
    pool->submit(make(count, body, kind));
  }
  void submit_blocking(int count) {
    submit(count, [this] { gate.block(); });
  }

  // After this the pool takes the kind in batches, unless the build is a very slow one.
  void teach_light_work() {
    submit(2000, [] {});
    ASSERT_TRUE(all_done());
  }

  testing::AssertionResult all_done() {
    return eventually([this] { return done == made; });
  }
  testing::AssertionResult arrivals_reach(int count) {
    return eventually([=, this] { return gate.arrived() >= count; });
  }
  testing::AssertionResult threads_become(int count) {
    return eventually([=, this] {
      return alive == count && pool->report().threads == static_cast<std::uint32_t>(count);
    });
  }

  Machine machine{.count_cores = []() -> std::uint32_t { return kCores; }};
  Gate gate;
  std::deque<Job> jobs;
  int made = 0;
  std::atomic<int> done = 0;
  std::atomic<int> running = 0;
  std::atomic<int> most_running = 0;
  std::atomic<int> alive = 0;
  std::atomic<int> most_alive = 0;
  std::optional<Pool> pool;
};

}  // namespace jobmill::pool
