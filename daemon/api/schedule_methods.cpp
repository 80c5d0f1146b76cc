// `schedules`, `schedules.set`, `schedules.remove` and `schedules.run`.
#include "api/answers.hpp"
#include "api/methods.hpp"
#include "api/schedule_definition.hpp"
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

// Nothing unless `user` is given, which only an operator may do for another.
std::optional<engine::UserId> named_owner(const Call& call, protocol::Params& params) {
  const std::optional<engine::UserId> user = params.user();
  if (user && *user != call.identity().user()) call.identity().require_operator();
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

}  // namespace

Routine<> list_schedules(Call& call, protocol::Params params) {
  std::optional<engine::UserId> only = named_owner(call, params);
  params.finish();
  if (!call.identity().is_operator()) only = call.identity().user();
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
  // As at each run, when the owner is not there to show their groups.
  const Identity owner = co_await look_up_identity(call, *id.owner);
  const std::set<engine::UserId> owners{*id.owner};
  co_await learn_names(call, owners);

  Service& service = call.service();
  check_is_not_of_settings(call, id);
  service.engine.check_schedule(service.gate_for(owner), schedule.job);
  service.scheduler.set(id, std::move(schedule), std::move(definition));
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
  const Identity owner = co_await look_up_identity(call, *id.owner);
  Service& service = call.service();
  const bool has_own = !service.scheduler.names_of(id.owner).empty();
  if (means_one_of_settings(call, id) || (owner.is_operator() && !has_own)) id.owner.reset();
  const engine::JobView job = service.scheduler.start_now(id, service.gate_for(owner));
  co_await answer_once_accepted(call, job, std::nullopt);
}

}  // namespace jobmill::api
