// What a method can wait for, apart from the events of jobs.
#pragma once

#include <set>

#include "api/call.hpp"

namespace jobmill::api {

// A read of the store, for a call to co_await. That throws Error if the read failed.
template <typename Value>
class StoreRead {
 public:
  template <typename Read>
  StoreRead(Call& call, Read read, store::Store::Weight weight) : done_(call) {
    call.read_store(
        [found = found_, read = std::move(read)](store::Reader& reader) { *found = read(reader); },
        done_.giver(), weight);
  }

  bool await_ready() const { return done_.await_ready(); }
  void await_suspend(std::coroutine_handle<> waiter) { done_.await_suspend(waiter); }

  Value await_resume() {
    const std::string error = done_.await_resume();
    if (!error.empty()) throw Error(Reason::kStorage, error);
    return std::move(*found_);
  }

 private:
  std::shared_ptr<Value> found_ = std::make_shared<Value>();
  Pending<std::string> done_;
};

// Runs `read(reader, values...)` on the store's thread, with copies of the values. It sees exactly
// the commits that the engine has heard of when the call goes on.
template <typename Read, typename... Values>
auto read_store(Call& call, store::Store::Weight weight, Read read, const Values&... values) {
  using Value = std::invoke_result_t<Read, store::Reader&, const Values&...>;
  return StoreRead<Value>(
      call, [=](store::Reader& reader) { return std::invoke(read, reader, values...); }, weight);
}

template <typename Read, typename... Values>
  requires std::invocable<Read, store::Reader&, const Values&...>
auto read_store(Call& call, Read read, const Values&... values) {
  return read_store(call, store::Store::kUsual, read, values...);
}

// Waits behind the caller's earlier reads. It is for work that one caller must not pile up.
Routine<> take_turn(Call& call);

// Lets other work go first.
Routine<> pause_for(Call& call, Duration time);

// Gives the record of an unfinished job what the store has of it.
Routine<> complete(Call& call, engine::Record& record);

// Until the failures so far have reached all their dependents, on disk. Nothing stands for all
// users.
Routine<> await_cascades(Call& call, std::optional<engine::UserId> user);

// The failed and cancelled jobs that match, some at a time and newest first.
Routine<> for_each_retriable(Call& call, engine::Filter filter, std::function<void(Serials)> visit);

// Until the pauses so far are on disk.
Routine<> await_orders_stored(Call& call, std::optional<engine::UserId> owner);

Routine<> refresh_reports(Call& call);

// These ask the name service, on the errands' thread. The caller's later calls wait meanwhile.
Routine<> learn_names(Call& call, std::set<engine::UserId> users);
Routine<Identity> look_up_identity(Call& call, engine::UserId user);
Routine<std::optional<engine::UserId>> find_user(Call& call, std::string name);

}  // namespace jobmill::api
