#include "api/lookup.hpp"

#include "base/text.hpp"
#include "protocol/users.hpp"

namespace jobmill::api {
namespace {

std::optional<engine::JobView> find_unfinished(const Call& call, engine::UserId user,
                                               const std::string& id) {
  const auto job = call.engine().find(user, id);
  if (job) call.engine().refresh(*job);
  return job;
}

// The caller if it has such a job, or else the one user who has. `users` have a finished one.
engine::UserId owner_of(const Call& call, const std::string& id, std::set<engine::UserId> users) {
  for (const engine::UserFigures& each : call.engine().users()) {
    if (call.engine().find(each.user, id)) users.insert(each.user);
  }
  if (users.empty()) throw unknown_job(id);
  if (users.contains(call.identity().user())) return call.identity().user();
  if (users.size() == 1) return *users.begin();
  throw Error(Reason::kConflict,
              "several users have a job " + quoted_name(id) + "; name one as 'user'");
}

}  // namespace

Routine<Found> find_job(Call& call, protocol::Params& params) {
  const std::string id(params.require("request_id").label());
  const auto named = params.user();
  params.finish();
  const Identity& identity = call.identity();
  engine::UserId user = named.value_or(identity.user());
  call.require_reach(user);

  // For one who sees all jobs, an id that is not their own may be anyone's.
  if (!named && identity.sees_all(call.service().settings) && !call.engine().find(user, id)) {
    std::set<engine::UserId> users = co_await read_store(call, &store::Reader::users_of, id);
    user = owner_of(call, id, std::move(users));
    call.require_reach(user);
  }
  if (!protocol::knows_name_of(user)) {
    const std::set<engine::UserId> owner{user};
    co_await learn_names(call, owner);
  }

  Found found{find_unfinished(call, user, id)};
  if (found.job) co_return found;
  std::optional<engine::Record> record = co_await read_store(call, &store::Reader::find, user, id);
  found.job = find_unfinished(call, user, id);
  if (found.job) co_return found;
  if (!record) throw unknown_job(id);
  found.record = std::move(record);
  co_return found;
}

engine::Filter filter_in(const Call& call, protocol::Params& params, bool may_be_empty) {
  engine::Filter filter = params.filter();
  params.finish();
  if (!may_be_empty && filter == engine::Filter()) {
    throw Error("give a request_id, or a filter such as tag, task or state");
  }
  if (filter.user) call.require_reach(*filter.user);
  if (!call.reaches_all()) filter.user = call.identity().user();
  return filter;
}

Instant deadline_in(const Call& call, protocol::Params& params) {
  const auto timeout = params.seconds("timeout");
  return timeout ? call.engine().now() + *timeout : Instant::max();
}

Error unknown_job(std::string_view request_id) {
  return {Reason::kUnknownJob, "there is no job " + quoted_name(request_id) +
                                   "; it may have expired, or been attached and ended"};
}

}  // namespace jobmill::api
