// What the engine needs from the world. It calls these in the middle of its work, so they take
// notes and gather bytes, and never call the engine's changing methods in return.
#pragma once

#include "base/error.hpp"
#include "engine/job.hpp"

namespace jobmill::engine {

class Engine;

// Whoever made a job: a connection, or the cluster.
class Client {
 public:
  // A job ends with its client in one of these three.
  virtual void on_refused(const Job& job, const Error& error) = 0;
  virtual void on_detached(const Job& job) = 0;  // it is on disk, which is all that was asked
  virtual void on_outcome(const Job& job, const Outcome& outcome) = 0;

  virtual void on_output(const Job& job, std::uint64_t seq, std::string_view data) = 0;
  virtual void on_progress(const Job& job, const Progress& progress) = 0;

  // The weight of its jobs that are not accepted yet because there is no room.
  std::size_t parked_bytes() const { return parked_bytes_; }
  bool is_stalled() const { return stalled_; }
  const ClientJobs& jobs() const { return jobs_; }

 protected:
  ~Client() = default;

 private:
  friend class Engine;
  ClientJobs jobs_;
  JobQueue held_;
  std::size_t parked_bytes_ = 0;
  bool stalled_ = false;
};

struct Orders {
  bool cancel = false;
  bool hold = false;
  bool go = false;
};

// A runner, or the cluster. It ends each job sent with one call of Engine::attempt_*().
class Executor {
 public:
  virtual bool has_credit() const = 0;

  // Job::slot is its place until then. Gives a failure instead if the job cannot be sent.
  virtual std::optional<Failure> send(const Job& job, bool announces_start) = 0;

  virtual bool recall(std::uint32_t slot) = 0;  // false if it has started
  virtual std::optional<Instant> started_at(std::uint32_t slot) = 0;
  virtual void order(std::uint32_t slot, Orders orders, bool wakes) = 0;
  virtual void send_input(std::uint32_t slot, const Input& input) = 0;

  // The job ignores its orders and is given up on. This executor must end before long.
  virtual void abandon(std::uint32_t slot) = 0;

  // Jobs whose end is still wanted, and slots that are taken for any reason.
  std::size_t job_count() const { return job_count_; }
  std::size_t slots_in_use() const { return slots_.size() - free_slots_.size(); }

  // Null for a job that was recalled or abandoned.
  Job* job_in(std::uint32_t slot) const {
    return slot < slots_.size() ? slots_[slot].job : nullptr;
  }
  bool in_use(std::uint32_t slot) const { return slot < slots_.size() && slots_[slot].in_use; }

 protected:
  ~Executor() = default;

  // None may be in use.
  void forget_slots() {
    slots_ = std::vector<Entry>();
    free_slots_ = std::vector<std::uint32_t>();
  }

 private:
  friend class Engine;

  struct Entry {
    Job* job = nullptr;
    Serial stuck = 0;  // the job that was abandoned here
    bool in_use = false;
  };

  std::vector<Entry> slots_;
  std::vector<std::uint32_t> free_slots_;
  std::size_t job_count_ = 0;
  std::uint64_t ended_since_reorder_ = 0;
};

// Everyone else with an interest: waiters, watchers and the log.
class Observer {
 public:
  // For an observed job, and for all jobs while Engine::watching is set.
  virtual void on_state(const Job& job) = 0;
  virtual void on_outcome(const Job& job, const Outcome& outcome) = 0;
  virtual void on_refused(const Job& job, const Error& error) = 0;
  virtual void on_output_stored(const Job& job) = 0;

  virtual void on_attempt_failed(const Job& job, const Failure& failure) = 0;
  virtual void on_input_taken(const Job& job, std::uint64_t receipt) = 0;

  // A callback's arguments: those given, with its parent's record added as `job`.
  virtual std::string callback_args(std::string_view given, const Record& parent) = 0;

 protected:
  ~Observer() = default;
};

}  // namespace jobmill::engine
