// The methods that show or steer tasks and the daemon itself.
#include "api/answers.hpp"
#include "api/methods.hpp"
#include "base/json_object.hpp"
#include "base/text.hpp"

namespace jobmill::api {
namespace {

Routine<> set_paused(Call& call, protocol::Params params, bool paused) {
  engine::Engine& engine = call.engine();
  std::optional<std::string_view> task;
  if (const auto name = params.get("task")) task = name->label();
  params.finish();
  std::vector<std::string> names = keys_of(call.service().surroundings.tasks());
  const auto is_known = [&](std::string_view name) {
    if (std::ranges::count(names, name) > 0 || engine.has_had_jobs_of(name)) return true;
    return engine.find_task(name) != nullptr && engine.is_paused(name);
  };
  if (task && !is_known(*task)) {
    engine.check_accepting(false);
    throw call.service().gate_for(call.identity()).unknown_task(*task);
  }
  engine.set_paused(task, paused);
  std::erase_if(names, [&](const std::string& name) { return !engine.is_paused(name); });
  co_await await_orders_stored(call, std::nullopt);
  call.answer(JsonObject().list("paused", names, json_string).close());
}

}  // namespace

Routine<> list_tasks(Call& call, protocol::Params params) {
  params.finish();
  const Service& service = call.service();
  const std::vector<PluginListing> plugins = service.surroundings.plugins();
  std::vector<std::string> tasks;
  for (const auto& [name, task] : service.surroundings.tasks()) {
    const auto plugin = std::ranges::find(plugins, task.plugin, &PluginListing::name);
    if (plugin == plugins.end() || !call.identity().may_run(service.settings, name)) continue;
    JsonObject object;
    object.text("name", name).text("description", task.description);
    object.text("plugin", plugin->name).text("build", plugin->build);
    object.raw("pid", plugin->pid ? std::to_string(*plugin->pid) : "null");
    if (const engine::TaskPolicy& policy = service.engine.task(name).policy; policy.is_command) {
      object.scalar("command", true);
      object.scalar("takes_cwd", policy.takes_callers_folder(call.identity().is_operator()));
    }
    tasks.push_back(object.close());
  }
  call.answer(JsonObject().list("tasks", tasks, std::identity()).close());
  co_return;
}

Routine<> pause_tasks(Call& call, protocol::Params params) {
  return set_paused(call, std::move(params), true);
}
Routine<> resume_tasks(Call& call, protocol::Params params) {
  return set_paused(call, std::move(params), false);
}

Routine<> reload(Call& call, protocol::Params params) {
  params.finish();
  Pending<Reloaded> done(call);
  call.service().surroundings.reload(done.giver());
  const Reloaded changes = co_await done;
  if (changes.refusal) throw Error(*changes.refusal);
  JsonObject result;
  result.list("added", changes.added, json_string);
  result.list("replaced", changes.replaced, json_string);
  result.list("removed", changes.removed, json_string);
  result.list("settings", changes.sections, json_string);
  if (!changes.warnings.empty()) result.list("warnings", changes.warnings, json_string);
  call.answer(result.list("errors", changes.errors, json_string).close());
}

}  // namespace jobmill::api
