// One call of a method, with the coroutine that works on it. Only its first answer counts. An Error
// that the coroutine throws is an answer too. It ends with its caller, unless it persists.
#pragma once

#include <variant>

#include "api/caller.hpp"
#include "api/routine.hpp"
#include "protocol/replies.hpp"

namespace jobmill::api {

class Call : public std::enable_shared_from_this<Call> {
 public:
  // Runs what `begin(call)` gives, until that ends or waits. `request_id` goes into a refusal.
  template <typename Begin>
  static void start(Caller& caller, const engine::CallTag& tag, std::string_view request_id,
                    Begin begin) {
    check_may_open(caller);
    const auto call = std::make_shared<Call>(caller, tag, request_id);
    call->routine_.emplace(begin(*call));
    caller.calls().insert(call);
    call->resume(call->routine_->handle());
  }

  Call(Caller& caller, const engine::CallTag& tag, std::string_view request_id);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  Service& service() const { return service_; }
  engine::Engine& engine() const { return service_.engine; }
  engine::UserId user() const { return user_; }
  engine::CallTag tag() const { return {id_, batch_}; }

  // Whether its method reaches other users' jobs for this caller. Not for a call that persists.
  void set_access(Access access) { access_ = access; }
  bool reaches_all() const { return identity().reaches_all(service_.settings, access_); }
  void require_reach(engine::UserId owner) const;  // throws Error

  // The line is logged once the call has had its effect.
  void log_as(ChangeLog::Line line) { change_ = std::move(line); }

  // From now on it goes on when its caller has gone.
  void persist();
  bool persists() const { return persists_; }

  // Not for a call that persists.
  Caller& caller() const;
  const Identity& identity() const { return caller().identity(); }

  // Tells the caller, the first time, why the call waits for room.
  void say_waiting(const Error& lack_of_room);
  void answer(std::string_view json);
  void refuse(const Error& error);
  void answer_outcome(protocol::JobName job, std::uint32_t attempts,
                      const engine::Outcome& outcome);
  void answer_acceptance(protocol::JobName job, engine::State state,
                         const protocol::Joining* joining);
  bool is_answered() const { return is_answered_; }

  // For what it waits on. Never from inside the engine.
  void resume(std::coroutine_handle<> waiter);
  void read_store(store::Store::Read read, store::Store::AfterRead done,
                  store::Store::Weight weight);

 private:
  static void check_may_open(const Caller& caller);
  void send(std::size_t bytes, const Caller::WriteReply& write);
  void close();

  Service& service_;
  std::weak_ptr<Caller*> caller_;
  const engine::UserId user_;
  std::string id_;
  std::uint32_t batch_;
  std::string request_id_;
  Access access_ = Access::kOwn;
  ChangeLog::Line change_;
  bool is_answered_ = false;
  bool has_said_waiting_ = false;
  bool persists_ = false;
  std::optional<Routine<>> routine_;
};

// A value that comes later, for a call to co_await.
template <typename Value = std::monostate>
class Pending {
 public:
  explicit Pending(Call& call) : state_(std::make_shared<State>(call)) {}

  // A function that gives the value. It does nothing the second time, or once the call has ended.
  auto giver() const {
    return [weak = std::weak_ptr(state_)](Value given = {}) {
      const auto state = weak.lock();
      if (!state || state->value) return;
      state->value = std::move(given);
      if (state->waiter) state->call.resume(state->waiter);
    };
  }

  bool await_ready() const { return state_->value.has_value(); }
  void await_suspend(std::coroutine_handle<> waiter) { state_->waiter = waiter; }
  Value await_resume() { return std::move(*state_->value); }

 private:
  struct State {
    explicit State(Call& waiting) : call(waiting) {}

    Call& call;
    std::optional<Value> value;
    std::coroutine_handle<> waiter;
  };

  std::shared_ptr<State> state_;
};

}  // namespace jobmill::api
