#include "api/schedule_definition.hpp"

#include "base/job_options.hpp"
#include "base/json_object.hpp"
#include "protocol/params.hpp"
#include "protocol/requests.hpp"

namespace jobmill::api {

schedules::Schedule read_schedule(protocol::JsonValue definition) {
  protocol::Params params(definition);
  params.get("name");
  params.get("user");
  const std::string expression(params.require("cron").label());
  const auto zone = params.get("timezone");
  const auto catch_up = params.get("catch_up");

  JsonObject job;
  const auto pass_on = [&](std::string_view name) {
    if (const auto value = params.json(name)) job.raw(name, *value);
  };
  pass_on("task");
  pass_on("args");
  for_each_job_option([&](const JobOption& option, auto /*form*/, auto /*member*/) {
    if (option.has(JobOption::kSchedule)) pass_on(option.name);
  });
  params.finish();

  schedules::Schedule schedule{
      expression, schedules::Cron(expression),
      zone ? schedules::Zone::named(std::string(zone->label())) : schedules::Zone::of_system(),
      !catch_up || catch_up->flag(),
      protocol::read_blueprint(protocol::JsonReader().read(job.close()))};
  if (!schedule.job.options.callback_ids().empty()) {
    throw Error("a schedule's callbacks have no 'request_id', since each run makes its own");
  }
  const std::optional<engine::Deadline>& expires = schedule.job.options.expires;
  if (expires && std::holds_alternative<WallTime>(*expires)) {
    throw Error("a schedule's 'expires' is a duration, which counts from each run");
  }
  return schedule;
}

}  // namespace jobmill::api
