// The inside of a pool. pool.cpp has the owner's calls, worker.cpp the life of a worker, and
// monitor.cpp the thread that watches workers and applies the sizing rule.
//
// A worker is busy, excused, parked or searching. A searching worker always looks at the backlog
// again before it parks, and whoever leaves work waiting calls dispatch(), so none is forgotten.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

#include "base/spinner.hpp"
#include "pool/admission.hpp"
#include "pool/backlog.hpp"
#include "pool/pool.hpp"
#include "pool/probe.hpp"
#include "pool/sizing.hpp"
#include "pool/threads.hpp"

namespace jobmill::pool {

class Pool::State {
 public:
  struct Worker {
    explicit Worker(State& owner) : pool(owner) {}

    State& pool;
    Semaphore wake_up;
    std::atomic<pid_t> delegate = 0;

    // The worker claims each piece of its batch by advancing `next`, with no lock. Under mutex_,
    // anyone may take the rest back by moving `next` to the end.
    std::vector<Backlog::Entry> batch;
    std::atomic<std::size_t> next = 0;

    // Guarded by mutex_.
    pthread_t handle{};
    pid_t thread = 0;
    std::optional<Claim> claim;        // while it is busy
    std::uint64_t turn = 0;            // counts its batches
    Instant since;                     // when it took its batch, or parked
    std::optional<bool> was_runnable;  // at the monitor's last look in this turn
    std::size_t seen_next = 0;
    Instant seen_moving;  // when the monitor last found `next` changed
    bool dismissed = false;

    // Only for its own thread.
    const Work* running = nullptr;
    std::uint32_t kind = 0;  // others read it under mutex_, which covers the write
    bool polling = false;
    bool has_submitted = false;  // in this turn
    bool excused = false;
    bool has_delegated = false;
  };

  State(const Settings& settings, Hooks& hooks, const Machine& machine);

  // Apart from construction and destruction, because hooks and work call the pool during both.
  void start();
  void drain();

  void submit(std::span<Work* const> work);
  std::vector<Work*> withdraw(const std::function<bool(const Work&)>& test);
  std::size_t waiting();
  std::size_t lookahead() const { return lookahead_.load(std::memory_order_relaxed); }
  void configure(const Settings& settings);
  Report report();
  void set_excused(Worker& self, bool excused);

  static inline thread_local Worker* this_worker = nullptr;

 private:
  using Lock = std::unique_lock<BriefMutex>;

  // One look of the monitor at one busy worker.
  struct Look {
    Worker* worker;
    std::uint64_t turn;
    std::uint32_t kind;
    bool is_random;  // and so may stand for others
    pid_t delegate = 0;
    Activity activity = Activity::kRunnable;
  };

  // Methods that take a Lock release it for a while. The rest need it held.

  // pool.cpp
  bool is_classic() const { return settings_.grow_when == GrowWhen::kBusy; }
  std::uint32_t counted_threads() const { return threads_ - excused_; }
  std::uint32_t searching() const { return counted_threads() - busy_ - parked_.size(); }
  bool work_waits() const { return !backlog_.empty() || !batched_.empty(); }
  std::size_t startable();
  static constexpr std::size_t kMostWoken = 2;
  void dispatch_and_unlock(Lock& lock, std::size_t most_woken = kMostWoken,
                           bool monitor_knows = false);
  void take_back_batch(Worker& worker);
  void call_monitor();
  void update_lookahead();

  // worker.cpp
  static void* worker_main(void* worker);
  void serve(Worker& self);
  bool take(Worker& self, Instant now);
  Instant run(Worker& self, Lock& lock, Instant start);
  std::size_t run_batch(Worker& self);
  void search(Worker& self, Lock& lock, bool may_spin);
  void park(Worker& self, Lock& lock, Instant now);
  void leave(Worker& self, Lock& lock);
  void set_claim(Worker& worker, const std::optional<Claim>& claim);

  // monitor.cpp
  void monitor();
  Observation observe(Lock& lock);
  void rescue_batches(Instant now);
  std::vector<Look> choose_looks();
  void sample(Lock& lock, Observation& seen);
  bool correct_claim(const Look& look, Instant now);
  void add_workers(Lock& lock, std::uint32_t count, Cause cause);
  void dismiss_idle(std::uint32_t count, Cause cause);
  void join_departed(Lock& lock);
  void note_change(std::uint32_t before, Cause cause);

  Hooks& hooks_;
  const Machine machine_;
  std::atomic<bool> has_backlog_ = false;  // for the spinning worker to read with no lock
  std::atomic<std::size_t> lookahead_ = 0;
  Spinner spinner_;  // for the worker that set spinning_
  Semaphore monitor_wake_up_;

  BriefMutex mutex_;  // guards all from here to the monitor's own
  Settings settings_;
  std::uint32_t cores_;
  Backlog backlog_;
  Admission admission_;
  std::vector<std::unique_ptr<Worker>> workers_;
  std::deque<Worker*> parked_;    // the longest idle first
  std::vector<Worker*> batched_;  // those that took several pieces
  std::vector<Worker*> departed_;
  std::uint32_t threads_ = 0;
  std::uint32_t busy_ = 0;
  std::uint32_t excused_ = 0;
  std::uint32_t width_ = 0;
  Instant width_expiry_;
  double recent_seconds_ = 0;  // fading sums, whose ratio is the time a piece takes
  double recent_pieces_ = 0;
  std::uint64_t completed_ = 0;
  bool work_waited_ = false;
  bool spinning_ = false;
  bool stopping_ = false;
  bool monitor_watching_ = false;  // it will look within kWatchInterval
  bool monitor_called_ = false;
  std::uint32_t crowd_turns_ = 0;
  std::optional<Instant> retry_threads_at_;  // after one could not be made
  Memory memory_;
  std::string last_change_ = "started";

  // The monitor's own.
  Probe probe_;
  std::size_t next_sampled_ = 0;
  Instant cores_counted_at_ = Clock::now();
  std::thread monitor_;
};

}  // namespace jobmill::pool
