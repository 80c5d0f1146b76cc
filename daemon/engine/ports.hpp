// What the engine needs from the world. It calls these in the middle of its work, so they take
// notes and gather bytes, and never give it a command in return.
#pragma once

#include <functional>

#include "base/error.hpp"
#include "engine/job_view.hpp"

namespace jobmill::engine {

// A job that asks to be let in, or one of its callbacks.
struct Proposal {
  std::string_view task;
  std::string_view args;
  const Options& options;

  // What its arguments will gain before it runs.
  enum class Gains { kNothing, kPrerequisites, kParent };
  static Gains gains_of(const Options& options) {
    return options.has_prerequisites() ? Gains::kPrerequisites : Gains::kNothing;
  }
  Gains gains = Gains::kNothing;

  // A job that was accepted before, or that the settings name, may wait for its task to come.
  bool may_wait_for_task = false;
};

// Visits the job, and then its callbacks at any depth.
template <typename Visit>
void for_each_proposal(const Proposal& job, Visit&& visit) {  // NOLINT(misc-no-recursion)
  visit(job);
  if (!job.options.has_callbacks()) return;
  for (const auto& callback : job.options.callbacks) {
    if (!callback) continue;
    for_each_proposal({callback->task, callback->args, callback->options, Proposal::Gains::kParent,
                       job.may_wait_for_task},
                      visit);
  }
}

// Whoever answers for a job. Every way into the engine names one.
class Authority {
 public:
  // Throws Error to refuse. `task` is null for a name that the engine has never heard.
  virtual void permit(const Proposal& job, const TaskInfo* task) const = 0;

 protected:
  ~Authority() = default;
};

// Whoever made a job and stays with it.
class Client {
 public:
  virtual void on_parked(JobView job, const Error& lack_of_room) = 0;

  // A job ends with its client in one of these three.
  virtual void on_refused(JobView job, const Error& error) = 0;  // or goes on without it
  virtual void on_detached(JobView job) = 0;  // it is on disk, which is all that was asked
  virtual void on_outcome(JobView job, const Outcome& outcome) = 0;

  virtual void on_output(JobView job, std::uint64_t seq, std::string_view data) = 0;
  virtual void on_progress(JobView job, const Progress& progress) = 0;

 protected:
  ~Client() = default;
};

struct Input {
  std::string bytes;
  bool last = false;
  std::uint64_t receipt = 0;
};

struct Orders {
  bool cancel = false;
  bool hold = false;  // its output has nowhere to go
  bool go = false;    // its start is on disk
};

struct Sending {
  std::uint32_t slot = 0;  // the attempt's name until the executor reports its end
  bool announces_start = false;
  bool awaits_go = false;
  // A line `name=value\n` for each resource that the job holds. The value is the amount, or for a
  // listed resource the items, as in `gpu=0,1`. It lasts only for the call.
  std::string_view shares;
  std::uint64_t run_number = 0;  // as in its RunId
};

// Something that runs jobs. It reports through its ExecutorHandle, and ends each job with one
// report.
class Executor {
 public:
  virtual bool has_credit() const = 0;
  // Gives a failure if the job cannot be sent.
  virtual std::optional<Failure> send(JobView job, const Sending& sending) = 0;
  // `wakes` says that the job may be asleep until its orders change.
  virtual void order(std::uint32_t slot, Orders orders, bool wakes) = 0;

 protected:
  ~Executor() = default;
};

// What an executor can do that has its jobs at hand.
class Controls {
 public:
  virtual bool recall(std::uint32_t slot) = 0;  // false if it has started
  virtual std::optional<Instant> started_at(std::uint32_t slot) = 0;
  virtual void send_input(std::uint32_t slot, const Input& input) = 0;
  // The job ignores its orders and is given up on. This executor must end before long.
  virtual void abandon(std::uint32_t slot) = 0;
  // How long the attempt has waited so far through the pool's fault. It extends the timeout, and is
  // asked for only when that would otherwise fire.
  virtual Duration time_excused(std::uint32_t /*slot*/) { return Duration::zero(); }
  // It has no credit because it holds jobs that it cannot start now, but it could start those of
  // other lanes. While this is true, send() must be able to take one more job.
  virtual bool wants_other_lanes() const { return false; }

 protected:
  ~Controls() = default;
};

struct Abilities {
  // Without them, a job that was sent stays sent, and a cancelled one is waited for.
  Controls* controls = nullptr;
  // It sees to concurrency, rate, timeout and `rerun` itself, and its jobs outlast this daemon.
  bool applies_limits = false;
  // Its death may be the fault of a job in it.
  bool can_be_blamed = false;
  std::size_t most_for_lane = SIZE_MAX;
};

// Everyone else with an interest: waiters, watchers and the log.
class Observer {
 public:
  // For an observed job, and the first two also for all jobs while the engine is watched.
  virtual void on_state(JobView job) = 0;
  virtual void on_outcome(JobView job, const Outcome& outcome) = 0;
  virtual void on_refused(JobView job, const Error& error) = 0;
  virtual void on_output_stored(JobView job) = 0;
  virtual void on_stored(JobView job, Receipt receipt) = 0;
  virtual void on_input_taken(JobView job, std::uint64_t receipt) = 0;

  virtual void on_attempt_failed(JobView job, const Failure& failure) = 0;
  // An attempt was cut short through no fault of the job's, and the next costs it no retry.
  virtual void on_rerun(JobView job, const Failure& cause) = 0;
  virtual void on_commit_failed(const std::string& cause) = 0;

 protected:
  ~Observer() = default;
};

}  // namespace jobmill::engine
