// Passes what happens to jobs on to the calls that wait for it, to watchers and to the log.
#pragma once

#include <set>

#include "server/failure_log.hpp"
#include "server/reply.hpp"

namespace jobmill::server {

struct Event {
  enum Type { kState, kOutcome, kRefused, kOutputStored, kInputTaken };

  Type type;
  const engine::Job& job;
  const engine::Outcome* outcome = nullptr;
  const Error* refusal = nullptr;
  std::uint64_t receipt = 0;

  bool is_last() const { return type == kOutcome || type == kRefused; }
};

class Events final : public engine::Observer {
 public:
  // True when it has heard enough. It runs inside the engine, and must not change jobs.
  using Listener = std::function<bool(const Event&)>;

  Events(io::Loop& loop, const settings::Settings& settings)
      : loop_(loop), failure_log_(settings) {}

  // At the deadline, the call is answered with `timeout`.
  void listen(engine::Job& job, const Reply& reply, Listener listener,
              Instant deadline = Instant::max());
  void watch(Session& session, std::string_view call_id, engine::Filter filter);
  void resume_watches(Session& session);  // it has room
  void forget(Session& session);

  // Answers every call that still waits.
  void refuse_all(const Error& error);

 private:
  using Key = std::pair<engine::Serial, std::uint64_t>;

  struct Waiter {
    Reply reply;
    const Session* session;
    Listener listener;
    std::unique_ptr<io::Timer> timer;
  };

  struct Watcher {
    Session* session;
    std::string call_id;
    engine::Filter filter;
    std::uint64_t missed = 0;
  };

  void on_state(const engine::Job& job) override;
  void on_outcome(const engine::Job& job, const engine::Outcome& outcome) override;
  void on_refused(const engine::Job& job, const Error& error) override;
  void on_output_stored(const engine::Job& job) override;
  void on_attempt_failed(const engine::Job& job, const engine::Failure& failure) override;
  void on_input_taken(const engine::Job& job, std::uint64_t receipt) override;
  std::string callback_args(std::string_view given, const engine::Record& parent) override;

  void tell_waiters(const Event& event);
  void tell_watchers(const engine::Job& job, const engine::Failure* failure);
  std::map<Key, Waiter>::iterator remove(std::map<Key, Waiter>::iterator waiter);

  io::Loop& loop_;
  std::map<Key, Waiter> waiters_;
  std::set<std::pair<const Session*, Key>> by_session_;
  std::uint64_t last_number_ = 0;
  std::vector<Watcher> watchers_;
  FailureLog failure_log_;
};

Error timed_out();

}  // namespace jobmill::server
