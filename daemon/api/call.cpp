#include "api/call.hpp"

#include <fmt/core.h>

#include "base/invariant.hpp"

namespace jobmill::api {

Call::Call(Caller& caller, const engine::CallTag& tag, std::string_view request_id)
    : service_(caller.service()),
      caller_(caller.lifeline()),
      user_(caller.identity().user()),
      id_(tag.id),
      batch_(tag.batch),
      request_id_(request_id) {
  if (id_.empty()) ++caller.open_notifications;
  ++service_.open_calls[user_];
}

Call::~Call() {
  routine_.reset();
  service_.changes.write(change_, "its caller left before the reply");
  close();
  --service_.open_calls[user_];
}

// A connection's own limit is results.capacity, and a user can open many connections.
void Call::check_may_open(const Caller& caller) {
  Service& service = caller.service();
  const std::size_t most =
      2 * std::max(service.settings.results.capacity, settings::Results().capacity);
  if (caller.identity().is_operator() || service.open_calls[caller.identity().user()] < most) {
    return;
  }
  throw Error(
      Reason::kQueueFull,
      fmt::format("you have {} calls that wait; let some end, or raise results.capacity", most));
}

void Call::say_waiting(const Error& lack_of_room) {
  const auto caller = caller_.lock();
  if (caller && !has_said_waiting_) (*caller)->say_waiting(id_, request_id_, lack_of_room);
  has_said_waiting_ = true;
}

Caller& Call::caller() const {
  invariant(!persists_, "a call that persists does without its caller");
  return **caller_.lock();
}

void Call::require_reach(engine::UserId owner) const {
  if (owner != identity().user() && !reaches_all()) throw identity().refusal(service_.settings);
}

void Call::persist() {
  if (persists_) return;
  service_.persistent_calls.insert(caller().calls().extract(shared_from_this()));
  persists_ = true;
}

void Call::resume(std::coroutine_handle<> waiter) {
  const auto self = shared_from_this();
  waiter.resume();
  if (!routine_->handle().done()) return;
  try {
    routine_->await_resume();
  } catch (const Error& error) {
    refuse(error);
  }
  (persists_ ? service_.persistent_calls : caller().calls()).erase(self);
}

void Call::read_store(store::Store::Read read, store::Store::AfterRead done,
                      store::Store::Weight weight) {
  if (persists_) {
    service_.store.read(user_, std::move(read), std::move(done), weight);
  } else {
    caller().read_store(std::move(read), std::move(done), weight);
  }
}

void Call::answer(std::string_view json) {
  send(json.size(),
       [&](ByteBuffer& out, std::string_view id) { protocol::write_result(out, id, json); });
}

void Call::refuse(const Error& error) {
  // After these two, some or all of it may have taken effect.
  const bool was_under_way = error.reason() == Reason::kStorage || persists_;
  const ChangeLog::Line change = std::exchange(change_, {});
  if (was_under_way) service_.changes.write(change, error.what());
  send(0, [&](ByteBuffer& out, std::string_view id) {
    protocol::write_error(out, id, error, request_id_);
  });
}

void Call::answer_outcome(protocol::JobName job, std::uint32_t attempts,
                          const engine::Outcome& outcome) {
  send(outcome.value.size(), [&](ByteBuffer& out, std::string_view id) {
    protocol::write_outcome(out, id, job, attempts, outcome);
  });
}

void Call::answer_acceptance(protocol::JobName job, engine::State state,
                             const protocol::Joining* joining) {
  send(0, [&](ByteBuffer& out, std::string_view id) {
    protocol::write_acceptance(out, id, job, state, joining);
  });
}

void Call::send(std::size_t bytes, const Caller::WriteReply& write) {
  service_.changes.write(std::exchange(change_, {}));
  const auto caller = caller_.lock();
  if (caller && !is_answered_) (*caller)->send_reply(tag(), write, bytes);
  close();
}

void Call::close() {
  if (is_answered_) return;
  is_answered_ = true;
  const auto caller = caller_.lock();
  if (caller && id_.empty()) --(*caller)->open_notifications;
}

}  // namespace jobmill::api
