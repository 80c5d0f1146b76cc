#include "api/stats.hpp"

#include <cmath>

#include "api/methods.hpp"
#include "api/pool_reasons.hpp"
#include "base/json_object.hpp"
#include "protocol/users.hpp"

namespace jobmill::api {
namespace {

std::string_view holdup_name(engine::Holdup holdup) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"", "paused", "concurrency", "rate", "plugin", "client", "storage", "share", "quarantine",
       "restart", "stopping", "resource", "key"});
  return kNames.at(static_cast<std::size_t>(holdup));
}

// Where the engine holds nothing back, the jobs wait for the cluster or for the plugin's pool.
std::string_view held_by(const engine::LaneFigures& lane, const PoolStats* pool) {
  using engine::Holdup;
  if (lane.counts[engine::State::kQueued] == 0) return {};
  if (lane.route == engine::Route::kRemote) {
    const bool is_ours = lane.holdup != Holdup::kNone && lane.holdup != Holdup::kNoExecutor;
    return is_ours ? holdup_name(lane.holdup) : "cluster";
  }
  if (lane.holdup != Holdup::kNone) return holdup_name(lane.holdup);
  if (pool == nullptr) return holdup_name(Holdup::kNoExecutor);
  return holdup_in_pool(*pool, lane.task->name);
}

void add_lane(const engine::LaneFigures& lane, const std::vector<PoolStats>& pools,
              TaskStats& task) {
  task.counts += lane.counts;
  task.failed_attempts += lane.failed_attempts;
  task.in_backoff += lane.in_backoff;
  task.recent += lane.recent;
  task.total_latency += lane.total_latency;
  task.oldest_wait = std::max(task.oldest_wait, to_seconds(lane.oldest_wait));
  if (!lane.last_error.empty()) task.last_error = lane.last_error;
  const auto pool = std::ranges::find(pools, task.plugin, &PoolStats::plugin);
  if (task.held_by.empty()) task.held_by = held_by(lane, pool != pools.end() ? &*pool : nullptr);
}

// Only one who sees all jobs learns the names of others' programs, or of tasks that are not
// granted.
std::vector<PoolStats> serving_pools(const Service& service, const Identity& viewer) {
  std::vector<PoolStats> pools;
  for (PluginListing& plugin : service.surroundings.plugins()) {
    if (!plugin.pid) continue;
    for (KindListing& kind : plugin.kinds) {
      if (viewer.sees_all(service.settings)) break;
      kind.program.clear();
      if (!viewer.may_run(service.settings, kind.task)) kind.task.clear();
    }
    pools.push_back({plugin.name, *plugin.pid, plugin.report, service.settings.pool_of(plugin.name),
                     service.surroundings.memory_of(plugin.name), std::move(plugin.kinds)});
  }
  return pools;
}

std::optional<pool::KindReport> seen_of(const TaskStats& task,
                                        const std::vector<PoolStats>& pools) {
  const auto pool = std::ranges::find(pools, task.plugin, &PoolStats::plugin);
  const KindListing* kind = pool != pools.end() ? foremost_kind(*pool, task.name) : nullptr;
  return kind != nullptr ? std::optional(kind->report) : std::nullopt;
}

// The name service may be slow, so a user whom nobody has asked about goes by number.
std::vector<UserStats> users_seen_by(const Service& service, const Identity& viewer) {
  std::map<engine::UserId, UserStats> all{{viewer.user(), {}}};
  for (const engine::UserFigures& user : service.engine.users()) {
    all[user.user] = {.held = user.held, .parked = user.parked};
  }
  for (const auto& [key, use] : service.store.uses()) all[key.first].history_bytes += use.bytes();
  std::vector<UserStats> seen;
  for (auto& [id, user] : all) {
    if (!viewer.sees_all(service.settings) && id != viewer.user()) continue;
    user.name = protocol::knows_name_of(id) ? protocol::user_name(id) : std::to_string(id);
    user.id = id;
    user.share = service.engine.share_of(id);
    seen.push_back(std::move(user));
  }
  return seen;
}

std::string text_or_null(std::string_view text) {
  return text.empty() ? "null" : json_string(text);
}

void add_counts(JsonObject& object, const TaskStats& task) {
  for (const engine::State state : engine::kStates) {
    object.scalar(name_of(state), task.counts[state]);
  }
  object.scalar("failed_attempts", task.failed_attempts).scalar("in_backoff", task.in_backoff);
  object.scalar("stored_failures", task.stored_failures);
}

std::string user_json(const UserStats& user) {
  JsonObject object;
  object.text("user", user.name).scalar("uid", user.id);
  object.scalar("queue_bytes", user.held.memory).scalar("max_bytes", user.share.memory);
  object.scalar("queue_disk", user.held.disk).scalar("max_disk", user.share.disk);
  object.scalar("waiting_for_room", user.parked);
  return object.scalar("history_bytes", user.history_bytes).close();
}

std::string resource_json(const ResourceStats& resource) {
  JsonObject object;
  object.text("name", resource.name).scalar("total", resource.total);
  return object.scalar("in_use", resource.in_use)
      .scalar("configured", resource.is_configured)
      .close();
}

std::string host_json(const protocol::ClusterHost& host) {
  JsonObject object;
  object.text("name", host.name).scalar("attempts", host.attempts);
  return object.text("heard_at", protocol::format_time(host.heard_at)).close();
}

std::string uses_json(const std::optional<pool::KindReport>& seen) {
  if (!seen) return "null";
  JsonObject object;
  object.scalar("cpus", std::round(seen->cores * 1000) / 1000).scalar("memory", seen->memory);
  return object.scalar("processes", seen->processes).close();
}

std::string task_json(const TaskStats& task) {
  JsonObject latency;
  for (const int percent : {50, 90, 99}) {
    latency.scalar(fmt::format("p{}", percent), task.recent.latency.quantile(percent / 100.0));
  }
  JsonObject object;
  object.text("name", task.name).raw("plugin", text_or_null(task.plugin));
  add_counts(object, task);
  object.scalar("rate", task.recent.rate).scalar("failure_rate", task.recent.failure_rate);
  object.raw("latency", latency.close()).scalar("oldest_wait", task.oldest_wait);
  object.raw("uses", uses_json(task.seen));
  if (task.is_paused) object.scalar("paused", true);
  if (task.only_crashes > 0) object.scalar("only_crashes", task.only_crashes);
  return object.raw("last_error", text_or_null(task.last_error))
      .raw("held_by", text_or_null(task.held_by))
      .close();
}

void add_workers_by_state(JsonObject& object, const pool::Report& report) {
  object.scalar("running", report.running)
      .scalar("blocked", report.blocked)
      .scalar("idle", report.idle);
}

std::string pool_json(const PoolStats& pool) {
  JsonObject object;
  object.text("plugin", pool.plugin).scalar("pid", pool.pid).scalar("threads", pool.report.threads);
  add_workers_by_state(object, pool.report);
  object.scalar("min_threads", pool.settings.min_threads.resolve(pool.settings.tasks_per_request));
  object.scalar("max_threads", pool.settings.max_threads).scalar("memory", pool.memory);
  object.text("why", explain(pool));
  return object.text("last_change", pool.report.last_change.data()).close();
}

std::string stats_json(const Stats& stats) {
  TaskStats sums;
  for (const TaskStats& task : stats.tasks) {
    sums.counts += task.counts;
    sums.failed_attempts += task.failed_attempts;
    sums.in_backoff += task.in_backoff;
    sums.stored_failures += task.stored_failures;
  }
  pool::Report all;
  for (const PoolStats& pool : stats.pools) {
    all.threads += pool.report.threads;
    all.running += pool.report.running;
    all.blocked += pool.report.blocked;
    all.idle += pool.report.idle;
  }
  JsonObject workers;
  add_workers_by_state(workers, all);
  JsonObject store;
  store.scalar("ok", stats.store_error.empty())
      .scalar("bytes", stats.store_bytes)
      .text_if_any("error", stats.store_error);
  if (stats.store_cap) store.scalar("max_bytes", *stats.store_cap);

  JsonObject object;
  object.text("version", JOBMILL_VERSION)
      .scalar("uptime", stats.uptime)
      .scalar("connections", stats.connections);
  add_counts(object, sums);
  object.scalar("queue_bytes", stats.queue.memory).scalar("queue_disk", stats.queue.disk);
  object.scalar("threads", all.threads);
  object.raw("workers", workers.close()).raw("store", store.close());
  if (const auto& status = stats.cluster) {
    JsonObject cluster;
    cluster.scalar("connected", status->connected).scalar("backlog", status->backlog);
    cluster.scalar("outstanding", status->outstanding).scalar("running", status->running);
    cluster.text("host", status->host).list("hosts", status->hosts, host_json);
    object.raw("cluster", cluster.text_if_any("error", status->error).close());
  }
  object.list("users", stats.users, user_json).list("resources", stats.resources, resource_json);
  if (!stats.restart.empty()) object.raw("restart", stats.restart);
  return object.list("pools", stats.pools, pool_json).list("tasks", stats.tasks, task_json).close();
}

}  // namespace

Stats gather_stats(Service& service, const Identity& viewer) {
  Stats stats{.uptime = to_seconds(service.engine.now() - service.started),
              .connections = service.connections,
              .store_bytes = service.store.file_bytes(),
              .store_error = service.engine.storage_error(),
              .pools = serving_pools(service, viewer),
              .users = users_seen_by(service, viewer),
              .cluster = service.surroundings.cluster()};
  if (const store::Volume volume = service.store.volume(); volume.size != SIZE_MAX) {
    stats.store_cap = volume.cap();
  }
  for (const UserStats& user : stats.users) stats.queue = stats.queue + user.held;
  for (const engine::ResourceFigures& resource : service.engine.resource_figures()) {
    stats.resources.push_back({resource, service.settings.resources.names(resource.name)});
  }
  const bool sees_all = viewer.sees_all(service.settings);
  const auto served = service.surroundings.tasks();
  std::map<std::string, TaskStats> shown;
  const auto show = [&](const std::string& name) -> TaskStats& {
    const auto listing = served.find(name);
    const TaskStats empty{name, listing != served.end() ? listing->second.plugin : ""};
    return shown.try_emplace(name, empty).first->second;
  };
  for (const auto& [name, listing] : served) {
    if (sees_all || viewer.may_run(service.settings, name)) {
      show(name).only_crashes = listing.only_crashes;
    }
  }
  for (const engine::LaneFigures& lane : service.engine.lane_figures()) {
    if (lane.route == engine::Route::kReturning) continue;  // it counts once, as the owner's
    if (!sees_all && lane.user != viewer.user()) continue;
    add_lane(lane, stats.pools, show(lane.task->name));
  }
  for (const auto& [key, use] : service.store.uses()) {
    const auto& [user, task] = key;
    const bool is_seen = sees_all || user == viewer.user();
    if (is_seen && use.failed_jobs > 0) show(task).stored_failures += use.failed_jobs;
  }
  for (auto& [name, task] : shown) {
    task.seen = seen_of(task, stats.pools);
    task.is_paused = service.engine.find_task(name) != nullptr && service.engine.is_paused(name);
    stats.tasks.push_back(std::move(task));
  }
  std::erase_if(stats.pools, [&](const PoolStats& pool) {
    return !std::ranges::contains(stats.tasks, pool.plugin, &TaskStats::plugin);
  });
  if (const auto status = service.surroundings.restart_status()) {
    stats.restart = restart_json(*status, viewer, sees_all);
  }
  return stats;
}

Routine<> show_stats(Call& call, protocol::Params params) {
  const auto format = params.get("format");
  params.finish();
  const bool for_prometheus = format && format->text() != "json";
  if (for_prometheus && format->text() != "prometheus") format->refuse("json or prometheus");
  co_await refresh_reports(call);
  const Stats stats = gather_stats(call.service(), call.identity());
  if (for_prometheus) {
    call.answer(JsonObject().text("text", prometheus_text(stats)).close());
  } else {
    call.answer(stats_json(stats));
  }
}

}  // namespace jobmill::api
