// `schedules`, `schedules.set`, `schedules.remove` and `schedules.run`.
#include "api/answers.hpp"
#include "api/methods.hpp"
#include "api/schedule_definition.hpp"
#include "api/schedule_owners.hpp"
#include "base/json_object.hpp"
#include "base/text.hpp"
#include "protocol/users.hpp"

namespace jobmill::api {
namespace {

using schedules::ScheduleId;
using schedules::Scheduler;

constexpr std::size_t kLongestDefinition = 16 * kKiB;

std::string schedule_json(const Scheduler& scheduler, const Scheduler::Entry& entry) {
  const engine::ScheduleMark& mark = entry.mark;
  const bool has_run = mark.last_job != 0;
  JsonObject object;
  object.text("name", mark.name);
  if (mark.owner) object.text("user", protocol::user_name(*mark.owner));
  object.text("cron", entry.schedule.expression);
  object.text("timezone", entry.schedule.zone.name()).text("task", entry.schedule.job.task);
  object.text("next_at", protocol::format_time(entry.next));
  object.raw("last_at", has_run ? json_string(protocol::format_time(mark.last_run)) : "null");
  object.raw("last_request_id",
             has_run ? json_string(engine::GeneratedId(mark.last_job).view()) : "null");
  return object.scalar("running", scheduler.is_running(entry)).close();
}

// Nothing unless `user` is given, which only a role may do for another.
std::optional<engine::UserId> named_owner(const Call& call, protocol::Params& params) {
  const std::optional<engine::UserId> user = params.user();
  if (user) call.require_reach(*user);
  return user;
}

ScheduleId id_in(const Call& call, protocol::Params& params) {
  return {named_owner(call, params).value_or(call.identity().user()),
          std::string(params.require("name").label())};
}

bool means_one_of_settings(const Call& call, const ScheduleId& id) {
  const auto& entries = call.service().scheduler.entries();
  return protocol::is_operator(*id.owner) && !entries.contains(id) &&
         entries.contains({std::nullopt, id.name});
}

void check_is_not_of_settings(const Call& call, const ScheduleId& id) {
  if (!means_one_of_settings(call, id)) return;
  throw Error(Reason::kConflict,
              "the schedule " + quoted_name(id.name) + " is in the settings; change it there");
}

// As at each run, when the owner is not there to show their groups.
Routine<Identity> identity_for_runs(Call& call, engine::UserId owner, std::string token) {
  if (!token.empty()) co_return identity_of_schedule(call.service(), owner, token);
  Identity identity = co_await look_up_identity(call, owner);
  co_return identity;
}

}  // namespace

Routine<> list_schedules(Call& call, protocol::Params params) {
  std::optional<engine::UserId> only = named_owner(call, params);
  params.finish();
  if (!call.reaches_all()) only = call.identity().user();
  Scheduler& scheduler = call.service().scheduler;
  std::set<engine::UserId> owners;
  for (const auto& [id, entry] : scheduler.entries()) {
    if (id.owner && (!only || id.owner == only)) owners.insert(*id.owner);
  }
  co_await learn_names(call, std::move(owners));

  if (!only) scheduler.replan();
  std::vector<std::string> listed;
  for (const auto& [id, entry] : scheduler.entries()) {
    if (!only || id.owner == only) listed.push_back(schedule_json(scheduler, entry));
  }
  call.answer(JsonObject().list("schedules", listed, std::identity()).close());
}

Routine<> set_schedule(Call& call, protocol::Params params) {
  const ScheduleId id = id_in(call, params);
  std::string definition(params.object().raw());
  if (definition.size() > kLongestDefinition) {
    throw Error(Reason::kTooLarge, "a schedule may have " + format_size(kLongestDefinition) +
                                       " with its arguments; pass large data as a file");
  }
  schedules::Schedule schedule = read_schedule(params.object());
  const Pass* const pass = call.identity().pass();
  const std::string token = pass != nullptr && pass->user == *id.owner ? pass->name : "";
  const Identity owner = co_await identity_for_runs(call, *id.owner, token);
  const std::set<engine::UserId> owners{*id.owner};
  co_await learn_names(call, owners);

  Service& service = call.service();
  check_is_not_of_settings(call, id);
  service.engine.check_schedule(service.gate_for(owner), schedule.job);
  service.scheduler.set(id, std::move(schedule), std::move(definition), token);
  const std::string json = schedule_json(service.scheduler, service.scheduler.entries().at(id));
  co_await await_orders_stored(call, id.owner);
  call.answer(json);
}

Routine<> remove_schedule(Call& call, protocol::Params params) {
  const ScheduleId id = id_in(call, params);
  params.finish();
  check_is_not_of_settings(call, id);
  call.engine().check_accepting(true);
  const bool existed = call.service().scheduler.remove(id);
  co_await await_orders_stored(call, id.owner);
  call.answer(JsonObject().scalar("removed", existed).close());
}

Routine<> run_schedule(Call& call, protocol::Params params) {
  ScheduleId id = id_in(call, params);
  params.finish();
  Service& service = call.service();
  const auto& entries = service.scheduler.entries();
  // A token is held to its own limits, whoever set the schedule.
  const bool is_tokens_own =
      call.identity().pass() != nullptr && *id.owner == call.identity().user();
  const std::string token = entries.contains(id) ? entries.at(id).mark.token : "";
  Identity limits = call.identity();
  if (!is_tokens_own) limits = co_await identity_for_runs(call, *id.owner, token);
  const bool has_own = !service.scheduler.names_of(id.owner).empty();
  const bool is_in_settings = entries.contains({std::nullopt, id.name});
  // With none of their own, a misspelt name is likelier one of the settings'.
  if (limits.is_operator() && !entries.contains(id) && (is_in_settings || !has_own)) {
    id.owner.reset();
  }
  const engine::JobView job = service.scheduler.start_now(id, service.gate_for(limits));
  co_await answer_once_accepted(call, job, std::nullopt);
}

}  // namespace jobmill::api
