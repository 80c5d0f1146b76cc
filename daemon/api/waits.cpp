#include "api/waits.hpp"

#include "protocol/users.hpp"

namespace jobmill::api {

Routine<> take_turn(Call& call) {
  Pending<std::string> done(call);
  call.read_store([](store::Reader&) {}, done.giver());
  const std::string error = co_await done;
  if (!error.empty()) throw Error(Reason::kStorage, error);
}

Routine<> pause_for(Call& call, Duration time) {
  Pending<> over(call);
  io::Loop& loop = call.service().loop;
  // The timer must not be destroyed inside its own handler.
  io::Timer timer(loop, [&loop, give = over.giver()] { loop.post(give); });
  timer.start(time);
  co_await over;
}

Routine<> refresh_reports(Call& call) {
  Pending<> fresh(call);
  call.service().surroundings.refresh_reports(fresh.giver());
  co_await fresh;
}

Routine<> learn_names(Call& call, std::set<engine::UserId> users) {
  std::erase_if(users, protocol::knows_name_of);
  if (users.empty()) co_return;
  std::optional<Caller::Precedence> precedence;
  if (!call.persists()) precedence.emplace(call.caller());
  Pending<> learnt(call);
  call.service().errands.run([users, give = learnt.giver()]() -> io::Handler {
    for (const engine::UserId user : users) protocol::user_name(user);
    return give;
  });
  co_await learnt;
}

Routine<std::optional<engine::UserId>> find_user(Call& call, std::string name) {
  const Caller::Precedence precedence(call.caller());
  Pending<std::optional<engine::UserId>> found(call);
  call.service().errands.run([name, give = found.giver()]() -> io::Handler {
    return [give, user = protocol::find_user(name)] { give(user); };
  });
  co_return co_await found;
}

}  // namespace jobmill::api
