// The methods that show or steer tasks and the daemon itself.
#include "api/answers.hpp"
#include "api/methods.hpp"
#include "base/json_object.hpp"
#include "base/text.hpp"
#include "protocol/users.hpp"

namespace jobmill::api {
namespace {

Routine<> set_paused(Call& call, protocol::Params params, bool paused) {
  engine::Engine& engine = call.engine();
  std::optional<std::string_view> task;
  if (const auto name = params.get("task")) task = name->label();
  params.finish();
  std::vector<std::string> names = keys_of(call.service().surroundings.tasks());
  const auto is_known = [&](std::string_view name) {
    if (std::ranges::contains(names, name) || engine.has_had_jobs_of(name)) return true;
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
    const bool may_run = call.identity().may_run(service.settings, name);
    if (plugin == plugins.end() || !(may_run || call.reaches_all())) continue;
    JsonObject object;
    object.text("name", name).text("description", task.description);
    object.text("plugin", plugin->name).text("build", plugin->build);
    object.raw("pid", plugin->pid ? std::to_string(*plugin->pid) : "null");
    if (!task.parameters.empty()) object.raw("parameters", task.parameters);
    if (task.only_crashes > 0) object.scalar("only_crashes", task.only_crashes);
    if (plugin->is_outdated) object.scalar("outdated", true);
    if (!may_run) object.scalar("granted", false);
    if (service.engine.is_paused(name)) object.scalar("paused", true);
    if (const engine::TaskPolicy& policy = service.engine.task(name).policy; policy.is_command) {
      object.scalar("command", true);
      object.scalar("takes_cwd", policy.takes_callers_folder(call.identity().is_operator()));
    }
    tasks.push_back(object.close());
  }
  call.answer(JsonObject().list("tasks", tasks, std::identity()).close());
  co_return;
}

Routine<> list_keys(Call& call, protocol::Params params) {
  constexpr std::int64_t kUsualKeys = 100;
  constexpr std::int64_t kMostKeys = 1000;
  engine::Filter filter{.user = params.user()};
  if (const auto task = params.get("task")) filter.task = task->label();
  const auto given = params.get("limit");
  const std::size_t limit = given ? given->integer(1, kMostKeys) : kUsualKeys;
  params.finish();
  if (filter.user) call.require_reach(*filter.user);
  if (!call.reaches_all()) filter.user = call.identity().user();
  std::set<engine::UserId> users;
  for (const engine::UserFigures& each : call.engine().users()) users.insert(each.user);
  co_await learn_names(call, std::move(users));
  co_await take_turn(call);

  const engine::KeyListing listing = call.engine().key_figures(filter, limit);
  JsonObject result;
  result.list("keys", listing.keys, [](const engine::KeyFigures& key) {
    JsonObject object;
    object.text("key", key.key).text("task", key.task->name);
    object.text("user", protocol::user_name(key.user));
    return object.scalar("jobs", key.jobs).scalar("held", key.is_held).close();
  });
  call.answer(result.scalar("count", listing.count).scalar("sampled", listing.is_sample).close());
}

// Paths and errors are not for every user, so others get only the plugins of their own tasks.
Routine<> list_plugins(Call& call, protocol::Params params) {
  params.finish();
  const Service& service = call.service();
  std::map<std::string, std::vector<std::string>> tasks;
  for (const auto& [name, task] : service.surroundings.tasks()) {
    if (call.reaches_all() || call.identity().may_run(service.settings, name)) {
      tasks[task.plugin].push_back(name);
    }
  }
  std::vector<std::string> listed;
  for (const PluginListing& plugin : service.surroundings.plugins()) {
    if (!call.reaches_all() && !tasks.contains(plugin.name)) continue;
    JsonObject object;
    object.text("name", plugin.name).text_if_any("build", plugin.build);
    object.raw("pid", plugin.pid ? std::to_string(*plugin.pid) : "null");
    if (call.reaches_all()) object.text("path", plugin.path).text_if_any("error", plugin.error);
    listed.push_back(object.list("tasks", tasks[plugin.name], json_string).close());
  }
  call.answer(JsonObject().list("plugins", listed, std::identity()).close());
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
