// Drives the engine with seeded random events, and checks its promises after each. It uses only
// the engine's boundary, and keeps its own notes of what has happened to each job.
#pragma once

#include <list>
#include <random>

#include "fake_disk.hpp"
#include "fakes.hpp"

namespace jobmill::engine::simulation {

using namespace std::chrono_literals;

inline constexpr std::size_t kCapacity = 6;
inline constexpr std::size_t kConcurrency = 2;  // of "narrow"
inline constexpr Duration kInterval = 200ms;    // between starts of "rated"
inline constexpr Duration kKeyInterval =
    300ms;  // for the keys of "narrow", which run one at a time
inline constexpr double kCores = 2;
inline constexpr std::size_t kSmallQueue = 64 * kKiB;
inline constexpr std::size_t kRemoteGroup = 2;  // those before it are local
inline constexpr std::array<std::string_view, 3> kTasks{"plain", "narrow", "rated"};

// What is known about one job from outside the engine, since it was last opened.
struct Fate {
  bool acknowledged = false;
  bool refused = false;
  std::uint32_t runs = 0;
  std::uint32_t runs_told_to_end = 0;
  std::optional<State> outcome;
  std::uint64_t last_seq = 0;
  std::uint64_t last_receipt = 0;
  std::optional<std::string> latest_args;  // if they have changed in this daemon
  bool was_reopened = false;
  bool came_late = false;  // it was parked or reopened, so newer jobs may have gone ahead
};

// The names of the rare things that have happened, to show that the events reach them.
using Sightings = std::set<std::string, std::less<>>;

inline bool is_told_to_stop(JobView job) {
  const Record record = job.record(false);
  return record.history && record.history->is_cancelled;
}

class Simulation final : public QuietObserver {
 public:
  Simulation(unsigned seed, Sightings& sightings);
  Simulation(const Simulation&) = delete;
  Simulation& operator=(const Simulation&) = delete;
  ~Simulation() override { end_daemon(); }

  void step();
  // With nothing going wrong any more, every job must end.
  void drain();

 private:
  struct Caller final : QuietClient {
    explicit Caller(Simulation& owner) : world(owner), handle(owner.engine_->add_client(*this)) {}
    void on_refused(JobView job, const Error& error) override { world.note_refusal(job, error); }
    void on_detached(JobView job) override;
    void on_output(JobView job, std::uint64_t seq, std::string_view data) override;

    Simulation& world;
    ClientHandle handle;
  };

  struct Runner : FakeRunner {
    Runner(Simulation& world, std::size_t number, Role first_role)
        : FakeRunner(*world.engine_, world.groups_[number], first_role,
                     number == kRemoteGroup ? Place::kRemote : Place::kHere),
          group_number(number) {}

    const std::size_t group_number;
  };

  // ---- Chance
  int below(std::size_t end) { return static_cast<int>(random_() % end); }
  bool one_in(int count) { return below(count) == 0; }
  template <typename Items>
  auto& pick(Items& items) {
    return *std::next(items.begin(), below(items.size()));
  }
  std::optional<JobView> some_job() {
    return engine_->next_below(engine_->next_serial() - below(12));
  }

  // ---- What callers do: simulation_callers.cpp
  void submit();
  void submit_guest();
  void retry();
  void run_schedule();
  void cancel();
  void amend();
  bool debounce(JobView holder, Submission& submission);
  void give_input();
  void stall();
  void reconnect();
  Options some_options();
  Needs some_needs();
  std::string some_text();
  std::string some_key();
  void add_prerequisite(Submission& submission, std::vector<std::string>& ids);
  void enter(Submission& submission);
  std::optional<Serial> some_finished_job();

  // ---- What executors do: simulation_executors.cpp
  void work();
  void crash();
  void replace();
  void claim();
  void reject_next();
  void throttle();
  void work_in(FakeRunner& runner);
  void start(FakeRunner& runner, std::uint32_t slot);
  void run_code(const FakeRunner& runner, FakeRunner::Attempt& attempt);
  void run_step(FakeRunner& runner, std::uint32_t slot);
  void end(FakeRunner& runner, std::uint32_t slot);
  void lose(Runner& runner, const Loss& loss);

  // ---- What parents do, and the promises for trees: simulation_trees.cpp
  bool act_as_parent(FakeRunner& runner, std::uint32_t slot);
  bool spawn_next(Run& run, int& spawns);
  int spawns_at_checkpoint(const Run& run);
  void check_gathered(const Run& run, int wanted);
  void check_cancels_reach_trees(const std::vector<JobView>& jobs);

  // ---- What the daemon, its disk and its operator do: simulation_daemon.cpp
  void use_disk();
  void fetch();
  void pass_time();
  void pause();
  void reconfigure();
  void change_resources();
  void supply(std::vector<std::string> gpus);
  void kill_daemon();
  void await_restart();
  void begin_shutdown();
  void continue_shutdown();
  void start_daemon(bool last_one_died);
  void end_daemon();
  void destroy_engine();
  void set_policies();
  void assign_tasks(std::optional<std::size_t> group_of_narrow);

  // ---- The promises: simulation_checks.cpp
  void on_outcome(JobView job, const Outcome& outcome) override;
  void on_refused(JobView job, const Error& error) override;
  void on_input_taken(JobView job, std::uint64_t receipt) override;
  void on_attempt_failed(JobView job, const Failure& failure) override;
  void on_rerun(JobView job, const Failure& cause) override { on_attempt_failed(job, cause); }
  void note_refusal(JobView job, const Error& error);
  void settle();
  void come_to_rest();
  std::set<Serial> check_attempts();
  void check_shares();
  void check_key_limits(JobView job, const FakeRunner::Attempt& attempt);
  void check_keys_and_chains(const std::vector<JobView>& jobs);
  void check_none_waits_for_nothing(const std::vector<JobView>& jobs, const std::set<Serial>& sent);
  void check_had_room(JobView job);
  void check_was_permitted(JobView job) const;
  bool has_credit_for(JobView job) const;
  std::vector<JobView> all_jobs() const;
  std::vector<LaneFigures> peek_at_lanes();
  void sight(std::string_view what) { sightings_.emplace(what); }

  std::mt19937 random_;
  Sightings& sightings_;
  Limits limits_;
  std::chrono::microseconds elapsed_ = 1h;
  bool is_healthy_ = false;
  bool orders_keys_ = false;       // of "plain"
  std::uint64_t last_number_ = 0;  // for names and receipts
  FakeAuthority authority_;
  FakeDisk disk_;
  std::map<Serial, Fate> fates_;
  std::map<Serial, std::vector<Serial>> prerequisites_;

  // These end with the daemon.
  Serial first_serial_ = 0;
  std::unique_ptr<Engine> engine_;
  std::vector<GroupHandle> groups_;
  std::map<std::string, std::size_t, std::less<>> group_of_task_;
  std::optional<Batch> batch_;
  std::list<Fetch> fetches_;
  std::optional<Instant> last_rated_start_;
  std::map<std::pair<UserId, std::string>, Instant> last_starts_of_keys_;  // of "narrow"
  std::list<Caller> callers_;
  std::list<Runner> runners_;  // the remote one is first
};

}  // namespace jobmill::engine::simulation
