// The inside of a pool. pool.cpp has the owner's calls, worker.cpp the life of a worker, and
// monitor.cpp the thread that watches workers and applies the sizing rule. In giving_way.cpp, that
// thread makes a crowd of workers nicer.
//
// A worker is busy, excused, parked or searching. A searching worker always looks at the backlog
// again before it parks, and whoever leaves work waiting calls dispatch(), so none is forgotten.
// Only submit() may leave that out: for work that joins a line which the last dispatch left
// waiting, and so left to the monitor's watch, and which has not grown worth another worker since.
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
#include "pool/crowd.hpp"
#include "pool/lookahead.hpp"
#include "pool/niceness.hpp"
#include "pool/pool.hpp"
#include "pool/probe.hpp"
#include "pool/sizing.hpp"
#include "pool/standstill.hpp"
#include "pool/supply_meter.hpp"
#include "pool/threads.hpp"

namespace jobmill::pool {

class Pool::State {
 public:
  struct Worker {
    explicit Worker(State& owner) : pool(owner) {}

    State& pool;
    Semaphore wake_up;
    std::atomic<pid_t> delegate = 0;
    std::atomic<std::atomic<Duration>*> wait_meter = nullptr;
    std::atomic<long> faults_before = -1;       // as in Look
    std::atomic<bool> has_finished = false;     // its batch, and waits for the lock to say so
    std::atomic<bool> may_be_in_crowd = false;  // in this turn
    std::atomic<int> niceness = 0;              // that it was given, as one of a crowd

    // The worker claims each piece of its batch by advancing `next`, with no lock. Under mutex_,
    // anyone may take the rest back by moving `next` to the end.
    std::vector<Entry> batch;
    std::atomic<std::size_t> next = 0;

    // Guarded by mutex_.
    pthread_t handle{};
    pid_t thread = 0;
    Claim claim;             // for its latest batch
    bool is_busy = false;    // and so has that claim in the books
    std::uint64_t turn = 0;  // counts its batches
    Instant since;           // when it took its batch, or parked
    std::size_t seen_next = 0;
    Instant seen_moving;  // when the monitor last found `next` changed
    bool dismissed = false;

    // Only for its own thread.
    const Work* running = nullptr;
    bool polling = false;
    bool has_submitted = false;  // in this turn
    bool excused = false;
    bool has_delegated = false;
    Result result = Result::kDone;
    std::optional<bool> is_prompt;  // as for set_prompt()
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
  std::vector<KindReport> report_kinds();
  bool is_held() const { return is_held_; }
  bool is_stalled() const { return is_stalled_; }
  void measure_again();
  void set_excused(Worker& self, bool excused);
  bool set_lacking(Worker& self, bool lacking);
  void leave_crowd(Worker& self) {
    self.may_be_in_crowd.store(false, std::memory_order_relaxed);
    if (self.niceness.load(std::memory_order_relaxed) != 0) restore_priority(self);
  }

  static inline thread_local Worker* this_worker = nullptr;

 private:
  using Lock = std::unique_lock<BriefMutex>;

  // The workers that the monitor looks at in one round, each in the turn that it had.
  struct Round {
    std::vector<Look> looks;
    std::vector<std::pair<Worker*, std::uint64_t>> turns;
  };

  // Methods that take a Lock release it for a while. The rest need it held.

  // pool.cpp
  bool is_classic() const { return settings_.grow_when == GrowWhen::kBusy; }
  std::uint32_t counted_threads() const { return threads_ - excused_; }
  std::uint32_t searching() const { return counted_threads() - busy_ - parked_.size(); }
  bool work_waits() const { return !backlog_.empty() || !batched_.empty(); }
  std::uint32_t most_threads() const { return ceiling_of(settings_) + spare_threads_of(settings_); }
  Crew crew() const;
  std::size_t startable_by_classic_rule() const;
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
  void set_busy(Worker& worker, bool is_busy);

  // monitor.cpp
  void monitor();
  Observation observe(Lock& lock);
  void rescue_batches(Instant now);
  void count_supply(Lock& lock, Instant now);
  Round choose_looks(Instant now);
  void sample(Lock& lock, Observation& seen);
  void follow_holdups(Lock& lock, const Observation& seen);
  void add_workers(Lock& lock, std::uint32_t count, Cause cause);
  void dismiss_idle(std::uint32_t count, Cause cause);
  void join_departed(Lock& lock);
  void note_change(std::uint32_t before, Cause cause);

  // giving_way.cpp
  static bool is_of_crowd(const Worker& worker, Instant now);
  void follow_crowd(Lock& lock, const Observation& seen);
  void make_crowd_nicer(Lock& lock, Instant now);
  void end_crowd(Lock& lock);
  void restore_priority(Worker& worker);

  Hooks& hooks_;
  const Machine machine_;
  std::atomic<bool> has_backlog_ = false;  // for the spinning worker to read with no lock
  std::atomic<std::size_t> lookahead_ = 0;
  Spinner spinner_;    // for the worker that set spinning_
  Niceness niceness_;  // the monitor's, but a worker restores its own
  std::atomic<bool> is_held_ = false;
  std::atomic<bool> is_stalled_ = false;
  const std::unique_ptr<Board> own_board_;  // if it shares with nobody
  const Board& board_;
  Bell& monitor_bell_;

  BriefMutex mutex_;  // guards all from here to the monitor's own
  Settings settings_;
  Backlog backlog_;
  std::size_t in_hand_ = 0;  // until its one line is this long, a dispatch would change nothing
  Admission admission_;
  Books& books_ = admission_.books();
  std::vector<std::unique_ptr<Worker>> workers_;
  std::deque<Worker*> parked_;    // the longest idle first
  std::vector<Worker*> batched_;  // those that took several pieces
  std::vector<Worker*> departed_;
  std::uint32_t threads_ = 0;
  std::uint32_t busy_ = 0;
  std::uint32_t excused_ = 0;
  std::uint32_t width_ = 0;
  Instant width_expiry_;
  Lookahead ahead_;
  std::uint64_t completed_ = 0;
  bool work_waited_ = false;
  bool spinning_ = false;
  bool stopping_ = false;
  bool monitor_watching_ = false;   // it will look within kFullWatchInterval
  bool monitor_attentive_ = false;  // it will look within kAttentiveInterval
  bool monitor_called_ = false;
  bool has_had_claims_ = false;  // since it last looked, other than light ones
  std::uint32_t turns_of_many_ = 0;
  std::optional<Instant> retry_threads_at_;  // after one could not be made
  Memory memory_;
  Standstill standstill_;
  std::string last_change_ = "started";

  // The monitor's own.
  Probe probe_;
  Crowd crowd_;
  std::size_t next_sampled_ = 0;
  SupplyMeter supply_meter_{machine_};
  std::thread monitor_;
};

}  // namespace jobmill::pool
