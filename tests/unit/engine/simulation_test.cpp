// Drives the engine with seeded random events, and checks the promises after each.
#include <algorithm>
#include <list>
#include <span>

#include "fakes.hpp"

namespace jobmill::engine {
namespace {

constexpr std::size_t kCapacity = 6;
constexpr std::size_t kConcurrency = 2;

// What is known about one job from outside the engine.
struct Fate {
  bool durable = false;
  bool reruns = true;
  std::uint32_t retries = 0;
  bool has_callback = false;
  std::optional<Serial> prerequisite;
  bool acknowledged = false;
  bool refused = false;
  std::uint32_t runs = 0;
  std::optional<State> outcome;
};

class Simulation final : public QuietWorld {
 public:
  explicit Simulation(unsigned seed) : random_(seed) { start_daemon(); }

  void step() {
    using Event = void (Simulation::*)();
    using Self = Simulation;
    static const std::vector<std::pair<int, Event>> kEvents{
        {50, &Self::submit}, {120, &Self::work},  {40, &Self::use_disk},  {20, &Self::pass_time},
        {6, &Self::cancel},  {4, &Self::pause},   {4, &Self::stall},      {2, &Self::disconnect},
        {3, &Self::crash},   {2, &Self::replace}, {1, &Self::kill_daemon}};
    int roll = below(252);
    for (const auto& [weight, event] : kEvents) {
      if (roll >= 0 && roll < weight) (this->*event)();
      roll -= weight;
    }
    settle();
  }

  // With nothing going wrong any more, every job must end.
  void drain() {
    healthy_ = true;
    engine_->set_paused(nullptr, false);
    for (Caller& caller : callers_) engine_->set_stalled(caller, false);
    for (int round = 0; round < 20'000 && engine_->table().size() > 0; ++round) {
      work();
      use_disk();
      pass_time();
      if (runners_.size() > 2 || runners_.front().has_stuck_job) crash();
      settle();
    }
    ASSERT_EQ(engine_->table().size(), 0U);
    EXPECT_EQ(engine_->queue().bytes() + engine_->jobs_in_runners() + disk_.size(), 0U);
    for (const auto& [serial, fate] : fates_) {
      EXPECT_TRUE(fate.outcome || fate.refused || !fate.acknowledged) << serial;
    }
  }

 private:
  struct Caller final : QuietWorld {
    explicit Caller(Simulation& owner) : world(owner) {}
    void on_refused(const Job& job, const Error&) override {
      EXPECT_FALSE(world.fates_[job.serial].acknowledged || world.disk_.contains(job.serial));
      world.fates_[job.serial].refused = true;
    }
    void on_detached(const Job& job) override {
      EXPECT_TRUE(world.disk_.contains(job.serial)) << "acknowledged before it was on disk";
      world.fates_[job.serial].acknowledged = true;
    }
    Simulation& world;
  };

  int below(std::size_t end) { return static_cast<int>(random_() % end); }
  bool one_in(int count) { return below(count) == 0; }
  template <typename Items>
  auto& pick(Items& items) {
    return *std::next(items.begin(), below(items.size()));
  }
  Job* some_job() { return engine_->table().next_below(engine_->next_serial() - below(12)); }
  Plugin& plugin() { return engine_->queue().plugin("p"); }

  void on_outcome(const Job& job, const Outcome& outcome) override {
    Fate& fate = fates_[job.serial];
    EXPECT_FALSE(fate.refused || std::exchange(fate.outcome, outcome.state)) << "a second outcome";
    EXPECT_TRUE(outcome.state != State::kSucceeded || fate.runs > 0);
    if (job.durable) {
      EXPECT_EQ(finished_.at(job.serial).state, outcome.state) << "shown before it was on disk";
    }
  }

  void start_daemon() {
    engine_ = std::make_unique<Engine>(*this, first_serial_ += 100'000);
    engine_->watching = true;
    engine_->queue().limits.capacity = kCapacity;
    for (const char* name : {"a", "b"}) {
      RequestQueue::assign(engine_->queue().task(name), &plugin(), 0);
    }
    engine_->queue().task("b").policy.concurrency = kConcurrency;
    callers_.clear();
    runners_.clear();
    batch_.reset();
    for (int count = 0; count < 3; ++count) callers_.emplace_back(*this);
    plugin().serving = &runners_.emplace_back();
    plugin().quarantine = &runners_.emplace_back();
    set_time();
    for (auto [serial, stored] : disk_) {
      for (Prerequisite& needed : stored.prerequisites) {
        if (finished_.contains(needed.serial)) needed.state = finished_[needed.serial].state;
      }
      engine_->recover(stored, true);
    }
  }

  void submit() {
    Options options{.priority = below(3), .retries = below(3), .rerun = !one_in(3)};
    if (one_in(4)) options.timeout = std::chrono::seconds(1 + below(3));
    if (one_in(6)) options.delay = std::chrono::seconds(below(5));
    if (one_in(6)) options.callbacks[kOnFinish] = std::make_shared<Blueprint>(Blueprint{"a", "{}"});
    const bool durable = one_in(2);
    Submission submission{.user = static_cast<UserId>(below(2)),
                          .task = &engine_->queue().task(one_in(2) ? "a" : "b"),
                          .args = "{}",
                          .options = &options,
                          .durable = durable,
                          .detaches = durable && one_in(2),
                          .client = &pick(callers_)};
    if (one_in(2)) submission.admit_timeout = std::chrono::seconds(below(2));
    Fate fate{durable, *options.rerun, *options.retries, options.callbacks[kOnFinish] != nullptr};
    if (const Job* other = one_in(4) ? some_job() : nullptr;
        other != nullptr && (other->durable || !durable)) {
      options.after = {other->request_id()};
      submission.prerequisites = {{*(fate.prerequisite = other->serial)}};
    }
    fates_[engine_->next_serial()] = fate;
    try {
      const Job& job = engine_->submit(submission);
      fates_[job.serial].acknowledged = job.accepted();
      EXPECT_TRUE(job.phase == Phase::kParked || job.lane->unfinished <= kCapacity);
    } catch (const Error&) {
      fates_.erase(engine_->next_serial());
    }
  }

  void work() {
    FakeRunner& runner = pick(runners_);
    if (runner.attempts.empty()) return;
    const std::uint32_t slot = pick(runner.attempts).first;
    FakeRunner::Attempt& attempt = runner.attempts.at(slot);
    if (!attempt.started && !attempt.recalled) {
      attempt.started = engine_->now();
      if (attempt.awaits_go || one_in(2)) engine_->attempt_started(runner, slot);
    } else if (attempt.recalled || (attempt.orders.cancel && one_in(2))) {
      runner.attempts.erase(slot);
      engine_->attempt_interrupted(runner, slot, "dropped");
    } else if (!attempt.runs_code) {
      if (!attempt.awaits_go || attempt.orders.go) run_code(attempt);
    } else if (attempt.orders.hold) {
      engine_->attempt_blocked(runner, slot, one_in(2));
    } else if (one_in(4)) {
      engine_->attempt_output(runner, slot, "1");
    } else {
      runner.attempts.erase(slot);
      one_in(4) ? engine_->attempt_failed(runner, slot, {})
                : engine_->attempt_succeeded(runner, slot, "1");
    }
  }

  void run_code(FakeRunner::Attempt& attempt) {
    if (attempt.orders.cancel) return;
    Fate& fate = fates_[attempt.serial];
    EXPECT_FALSE(fate.refused || fate.outcome) << "it ran after its end";
    EXPECT_TRUE(++fate.runs <= fate.retries + 1 || fate.reruns) << "it ran again without leave";
    EXPECT_TRUE(!fate.durable || disk_.contains(attempt.serial)) << "it ran before it was on disk";
    EXPECT_TRUE(!fate.prerequisite || fates_[*fate.prerequisite].outcome == State::kSucceeded);
    attempt.runs_code = true;
  }

  void use_disk() {
    if (!batch_) {
      batch_ = engine_->take_batch();
    } else if (!healthy_ && one_in(12)) {
      engine_->batch_failed(*std::exchange(batch_, std::nullopt), "full");
    } else {
      write(*batch_);
      engine_->batch_committed(
          *std::exchange(batch_, one_in(2) ? std::optional(engine_->take_batch()) : std::nullopt));
    }
  }

  void write(const Batch& batch) {
    for (const auto& [type, record, prerequisites] : batch.changes) {
      if (!record.durable) continue;
      if (type == Change::Type::kFinish) {
        EXPECT_TRUE(disk_.erase(record.serial) == 1 &&
                    finished_.emplace(record.serial, record).second);
        if (!fates_[record.serial].has_callback) continue;
        ASSERT_EQ(record.history->callbacks.size(), 1U);
        EXPECT_TRUE(disk_.contains(*GeneratedId::parse(record.history->callbacks[0])))
            << "a callback came later";
        continue;
      }
      EXPECT_EQ(disk_.contains(record.serial), type == Change::Type::kUpdate);
      disk_[record.serial].record = record;
      for (const Serial serial : prerequisites) {
        disk_[record.serial].prerequisites.push_back(
            {serial, {}, 1, std::make_shared<std::string>("1")});
      }
    }
  }

  void set_time() { engine_->set_time(Instant(elapsed_), WallTime(elapsed_)); }
  void pass_time() {
    elapsed_ += std::chrono::milliseconds(below(healthy_ ? 50 : 700));
    set_time();
  }
  void cancel() {
    if (Job* job = some_job()) engine_->cancel(*job);
  }
  void pause() {
    engine_->set_paused(one_in(2) ? nullptr : &engine_->queue().task("a"), one_in(3));
  }
  void stall() { engine_->set_stalled(pick(callers_), one_in(2)); }
  void disconnect() { engine_->disconnect(pick(callers_)); }

  void crash() {
    FakeRunner& runner = pick(runners_);
    Loss loss{{Kind::kCrash}, std::nullopt, one_in(4)};
    if (!runner.attempts.empty() && one_in(2)) loss.culprit = pick(runner.attempts).first;
    engine_->executor_lost(runner, loss);
    for (Executor** role : {&plugin().serving, &plugin().quarantine}) {
      if (*role == &runner) *role = &runners_.emplace_back();
    }
    runners_.remove_if([&runner](const FakeRunner& other) { return &other == &runner; });
  }

  void replace() {
    engine_->recall_all(*plugin().serving);
    plugin().serving = &runners_.emplace_back();
  }

  void kill_daemon() {
    if (batch_ && one_in(2)) write(*batch_);
    for (auto& [serial, fate] : fates_) {
      if (!fate.durable) fate.acknowledged = false;  // attached jobs go with their connection
      if (finished_.contains(serial)) fate.outcome = finished_[serial].state;
    }
    start_daemon();
  }

  void settle() {
    engine_->settle();
    std::map<const Lane*, std::array<std::uint64_t, 3>> counts;
    std::size_t bytes = 0;
    for (Job* job = engine_->table().next_above(0); job != nullptr;
         job = engine_->table().after(*job)) {
      if (job->accepted()) ++counts[job->lane].at(static_cast<int>(job->state));
      if (job->phase != Phase::kParked) bytes += job->bytes();
    }
    EXPECT_EQ(engine_->queue().bytes(), bytes + engine_->queue().shared_bytes);
    EXPECT_LE(engine_->queue().task("b").in_runners, kConcurrency);
    EXPECT_LE(engine_->queue().task("b").unstarted, engine_->queue().task("b").in_runners);
    for (const Lane& lane : engine_->queue().lanes()) {
      EXPECT_TRUE(std::ranges::equal(counts[&lane], std::span(lane.counts).first(3)));
      const bool could_start = engine_->queue().holdup(lane, engine_->now()) == Holdup::kNone;
      EXPECT_FALSE(could_start && !lane.ready.empty() && plugin().serving->has_credit())
          << "a job waits for nothing";
    }
    std::set<Serial> running;
    for (const FakeRunner& runner : runners_) {
      for (const auto& [slot, attempt] : runner.attempts) {
        EXPECT_TRUE(!attempt.runs_code || running.insert(attempt.serial).second)
            << "two attempts overlap";
      }
    }
  }

  std::mt19937 random_;
  std::chrono::microseconds elapsed_ = std::chrono::hours(1);
  Serial first_serial_ = 0;
  bool healthy_ = false;
  std::map<Serial, Fate> fates_;
  std::map<Serial, StoredJob> disk_;
  std::map<Serial, Record> finished_;
  std::optional<Batch> batch_;
  std::list<Caller> callers_;
  std::list<FakeRunner> runners_;
  std::unique_ptr<Engine> engine_;
};

TEST(Simulation, KeepsThePromises) {
  const char* wanted = std::getenv("JOBMILL_SEEDS");
  const unsigned seeds = wanted != nullptr ? std::stoul(wanted) : 40;
  for (unsigned seed = 1; seed <= seeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    Simulation simulation(seed);
    for (int event = 0; event < 2000 && !HasFailure(); ++event) simulation.step();
    if (!HasFailure()) simulation.drain();
  }
}

}  // namespace
}  // namespace jobmill::engine
