#include "api/waits.hpp"

#include "api/events.hpp"
#include "protocol/users.hpp"

namespace jobmill::api {
namespace {

constexpr Duration kBetweenLooks = std::chrono::milliseconds(2);

std::monostate nothing(store::Reader& /*reader*/) { return {}; }

engine::Record completed(store::Reader& reader, engine::Record record) {
  reader.complete(record);
  return record;
}

}  // namespace

Routine<> take_turn(Call& call) { co_await read_store(call, &nothing); }

Routine<> pause_for(Call& call, Duration time) {
  Pending<> over(call);
  io::Loop& loop = call.service().loop;
  // The timer must not be destroyed inside its own handler.
  io::Timer timer(loop, [&loop, give = over.giver()] { loop.post(give); });
  timer.start(time);
  co_await over;
}

Routine<> complete(Call& call, engine::Record& record) {
  if (!record.durable || (!record.args.empty() && !record.history)) co_return;
  record = co_await read_store(call, &completed, record);
}

Routine<> await_cascades(Call& call, std::optional<engine::UserId> user) {
  const engine::Engine& engine = call.engine();
  const std::vector<engine::UserFigures> users = engine.users();
  for (const engine::UserFigures& each : users) {
    if (user && *user != each.user) continue;
    if (!engine.is_cascading(each.user, engine.last_cascade())) continue;
    Pending<> over(call);
    call.service().cascade_waits.add(each.user, over.giver());
    co_await over;
    if (!engine.storage_error().empty()) throw Error(Reason::kStorage, engine.storage_error());
  }
}

Routine<> for_each_retriable(Call& call, engine::Filter filter,
                             std::function<void(Serials)> visit) {
  std::optional<engine::Serial> before = store::kAboveAll;
  while (before) {
    store::Matches some = co_await read_store(call, &store::Reader::retriable, filter, *before);
    before = some.resume_at;
    visit(std::move(some.serials));
  }
}

Routine<> await_orders_stored(Call& call, std::optional<engine::UserId> owner) {
  const engine::Engine& engine = call.engine();
  const std::uint64_t last = engine.marks(owner).added;
  while (engine.marks(owner).stored < last) {
    if (!engine.storage_error().empty()) throw not_stored(engine.storage_error());
    co_await pause_for(call, kBetweenLooks);
  }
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

Routine<Identity> look_up_identity(Call& call, engine::UserId user) {
  if (protocol::is_operator(user)) co_return Identity(user);
  if (auto pass = call.service().access_tokens.of_own_user(user)) co_return Identity(pass);
  const Caller::Precedence precedence(call.caller());
  Pending<std::optional<Identity>> found(call);
  call.service().errands.run([user, give = found.giver()]() -> io::Handler {
    return [give, identity = Identity::looked_up(user)] { give(identity); };
  });
  const std::optional<Identity> identity = co_await found;
  co_return *identity;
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
