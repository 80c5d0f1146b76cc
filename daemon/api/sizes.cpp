// The methods that show and change the sizes of the pools and queues.
#include "api/methods.hpp"
#include "base/json_object.hpp"
#include "base/text.hpp"

namespace jobmill::api {
namespace {

std::vector<PluginListing> plugins_in_service(const Service& service) {
  std::vector<PluginListing> plugins = service.surroundings.plugins();
  std::erase_if(plugins, [](const PluginListing& plugin) { return plugin.build.empty(); });
  return plugins;
}

constexpr Duration kJoinCheckInterval = std::chrono::milliseconds(10);

// The plugin that the call names, or all in service.
std::vector<std::string> plugins_in(const Service& service,
                                    const std::optional<protocol::Param>& name) {
  std::vector<std::string> names;
  for (const PluginListing& plugin : plugins_in_service(service)) names.push_back(plugin.name);
  if (!name) return names;
  if (!std::ranges::contains(names, name->label())) {
    throw Error("there is no plugin " + quoted_name(name->text()) +
                suggestion(name->text(), names));
  }
  return {std::string(name->text())};
}

pool::Settings& own_pool(settings::Settings& settings, const std::string& plugin) {
  auto& own = settings.plugins[plugin].pool;
  return own ? *own : own.emplace(settings.pool);
}

std::string amount_json(pool::Amount amount) {
  if (amount.value == 0) return R"("auto")";
  return amount.is_multiple ? fmt::format(R"("{}x")", amount.value) : std::to_string(amount.value);
}

std::string sizes_json(const Service& service, const pool::Settings& pool) {
  const settings::Settings& settings = service.settings;
  JsonObject threads;
  threads.text("grow_when", pool.grow_when == pool::GrowWhen::kBusy ? "busy" : "blocked");
  threads.scalar("tasks_per_request", pool.tasks_per_request);
  threads.raw("min_threads", amount_json(pool.min_threads)).scalar("max_threads", pool.max_threads);
  threads.raw("grow_step", amount_json(pool.grow_step))
      .raw("shrink_step", amount_json(pool.shrink_step));
  threads.raw("batch", amount_json({pool.batch}))
      .scalar("idle_timeout", to_seconds(pool.idle_timeout));
  JsonObject queue;
  queue.scalar("capacity", settings.queue.capacity).scalar("max_bytes", settings.queue.max_bytes);
  queue.scalar("max_disk", service.engine.limits().queue.max_disk);
  JsonObject results;
  results.scalar("capacity", settings.results.capacity)
      .scalar("max_bytes", settings.results.max_bytes);
  results.scalar("stall_timeout", to_seconds(settings.results.stall_timeout));
  return JsonObject()
      .raw("pool", threads.close())
      .raw("queue", queue.close())
      .raw("results", results.close())
      .close();
}

// For one plugin, or for all if `plugin` is empty.
void change_pools(std::string_view json, const std::string& plugin, settings::Settings& settings) {
  if (!plugin.empty()) {
    settings::change_pool(json, own_pool(settings, plugin));
    return;
  }
  settings::change_pool(json, settings.pool);
  for (auto& [name, own] : settings.plugins) {
    if (own.pool) settings::change_pool(json, *own.pool);
  }
}

std::uint32_t threads_of(const Service& service, const std::string& plugin) {
  const std::vector<PluginListing> plugins = plugins_in_service(service);
  const auto found = std::ranges::find(plugins, plugin, &PluginListing::name);
  return found != plugins.end() ? found->report.threads : 0;
}

// Moves the floor or the ceiling from the present size.
void move_bounds(pool::Settings& pool, std::uint32_t threads, int change) {
  const std::uint32_t floor = pool.min_threads.resolve(pool.tasks_per_request);
  const std::int64_t present = std::min(std::max(threads, floor), pool.max_threads);
  const auto size = static_cast<std::uint32_t>(
      std::clamp<std::int64_t>(present + change, 1, settings::kMostThreads));
  if (change > 0 || floor > size) pool.min_threads = {size};
  if (change < 0 || pool.max_threads < size) pool.max_threads = size;
  if (change < 0) pool.spare_threads = 0;
}

struct Headcount {
  std::uint32_t staying = 0;
  std::uint32_t leaving = 0;
};

Headcount count_threads(const Service& service, const std::vector<std::string>& plugins) {
  Headcount count;
  for (const std::string& plugin : plugins) {
    const std::uint32_t threads = threads_of(service, plugin);
    const std::uint32_t staying = std::min(threads, service.settings.pool_of(plugin).max_threads);
    count.staying += staying;
    count.leaving += threads - staying;
  }
  return count;
}

Routine<> resize(Call& call, protocol::Params params, int direction) {
  Service& service = call.service();
  const auto count = params.get("count");
  const auto plugin = params.get("plugin");
  const bool joins = params.flag("join");
  params.finish();
  const std::vector<std::string> plugins = plugins_in(service, plugin);
  const int change =
      direction * static_cast<int>(count ? count->integer(1, settings::kMostThreads) : 1);
  const std::weak_ptr<Caller*> caller = call.caller().lifeline();
  call.persist();

  co_await refresh_reports(call);
  for (const std::string& name : plugins) {
    move_bounds(own_pool(service.settings, name), threads_of(service, name), change);
  }
  service.settings.sections["pool"].clear();  // so that a reload reports it
  service.surroundings.apply_sizes();
  co_await refresh_reports(call);
  while (joins && count_threads(service, plugins).leaving > 0 && !caller.expired()) {
    co_await pause_for(call, kJoinCheckInterval);
    co_await refresh_reports(call);
  }
  call.answer(JsonObject().scalar("threads", count_threads(service, plugins).staying).close());
}

}  // namespace

Routine<> configure(Call& call, protocol::Params params) {
  Service& service = call.service();
  const auto pool = params.get("pool");
  const auto queue = params.get("queue");
  const auto results = params.get("results");
  const auto plugin = params.get("plugin");
  params.finish();
  const std::string name = plugin ? plugins_in(service, plugin).front() : "";
  if (pool || queue || results) {
    settings::Settings changed = service.settings;  // all of it holds, or none
    if (queue) settings::change_queue(queue->value.raw(), changed.queue);
    if (results) settings::change_results(results->value.raw(), changed.results);
    if (pool) change_pools(pool->value.raw(), name, changed);
    for (const auto& section : {pool, queue, results}) {
      if (section) changed.sections[std::string(section->name)].clear();  // so a reload reports it
    }
    service.settings = std::move(changed);
    service.surroundings.apply_sizes();
  }
  const std::string in_force = sizes_json(service, service.settings.pool_of(name));
  if (pool) co_await refresh_reports(call);
  call.answer(in_force);
}

Routine<> add_workers(Call& call, protocol::Params params) {
  return resize(call, std::move(params), 1);
}
Routine<> dismiss_workers(Call& call, protocol::Params params) {
  return resize(call, std::move(params), -1);
}

}  // namespace jobmill::api
