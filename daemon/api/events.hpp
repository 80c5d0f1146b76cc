// Passes what happens to jobs on to the calls that listen, to watchers and to the log.
#pragma once

#include "api/call.hpp"
#include "api/failure_log.hpp"
#include "api/watches.hpp"

namespace jobmill::api {

struct Event {
  enum Type { kState, kOutcome, kRefused, kOutputStored, kStored, kInputTaken };

  Type type;
  engine::JobView job;
  const engine::Outcome* outcome = nullptr;
  const Error* refusal = nullptr;
  std::uint64_t receipt = 0;

  bool is_last() const { return type == kOutcome || type == kRefused; }
};

// True when it has heard enough of the job. It runs inside the engine, so it may answer a call, but
// must not give the engine a command.
using Listener = std::function<bool(const Event&)>;

// A call's interest in the events of some jobs.
class Listening {
 public:
  explicit Listening(Call& call) : call_(call), done_(call) {}
  Listening(const Listening&) = delete;
  Listening& operator=(const Listening&) = delete;
  ~Listening();

  void add(engine::JobView job, Listener listener);
  // The call has given an order. Its caller is told if that cannot be stored, and the call goes on.
  void needs_store();

  // Until each listener has heard enough, or its job's last event. Await it once. Throws Error at
  // the deadline.
  Routine<> finish(Instant deadline = Instant::max());

 private:
  friend class Events;
  using Key = std::pair<engine::Serial, std::uint64_t>;

  void drop(const Key& key);

  Call& call_;
  std::set<Key> keys_;
  Pending<bool> done_;  // false at the deadline
  bool is_awaited_ = false;
};

class Events final : public engine::Observer {
 public:
  explicit Events(const settings::Settings& settings) : failure_log_(settings) {}

  Watches& watches() { return watches_; }

  // Answers every call that still listens.
  void refuse_all(const Error& error);

 private:
  friend class Listening;

  struct Waiter {
    Listening* listening;
    Listener listener;
  };

  void on_state(engine::JobView job) override;
  void on_outcome(engine::JobView job, const engine::Outcome& outcome) override;
  void on_refused(engine::JobView job, const Error& error) override;
  void on_output_stored(engine::JobView job) override;
  void on_attempt_failed(engine::JobView job, const engine::Failure& failure) override;
  void on_rerun(engine::JobView job, const engine::Failure& cause) override;
  void on_commit_failed(const std::string& cause) override;
  void on_stored(engine::JobView job, engine::Receipt receipt) override;
  void on_input_taken(engine::JobView job, std::uint64_t receipt) override;

  void tell_waiters(const Event& event);

  std::map<Listening::Key, Waiter> waiters_;
  std::uint64_t last_number_ = 0;
  std::set<Listening*> need_store_;
  Watches watches_;
  FailureLog failure_log_;
};

Error timed_out();
Error not_stored(const std::string& cause);  // for an order

}  // namespace jobmill::api
