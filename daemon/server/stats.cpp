#include "server/stats.hpp"

#include "protocol/json_object.hpp"
#include "server/methods.hpp"

namespace jobmill::server {
namespace {

std::string_view holdup_name(const Service& service, const engine::Lane& lane) {
  constexpr std::array<std::string_view, 8> kNames{"",       "paused", "concurrency", "rate",
                                                   "plugin", "client", "storage",     "quarantine"};
  if (lane.counts[static_cast<int>(engine::State::kQueued)] == 0) return {};
  if (const engine::Holdup holdup = service.engine.holdup(lane); holdup != engine::Holdup::kNone) {
    return lane.in_cluster && holdup == engine::Holdup::kPlugin ? "cluster"
                                                                : kNames[static_cast<int>(holdup)];
  }
  if (lane.in_cluster) return "cluster";
  const supervisor::RunnerProcess* runner =
      service.supervisor.tasks().at(lane.task->name).plugin->serving();
  const std::uint32_t ceiling = service.settings.pool_of(lane.plugin->name).max_threads;
  const bool at_ceiling = runner->report().threads - runner->report().idle >= ceiling;
  return at_ceiling ? "max_threads" : "cpu";
}

void add_lane(Service& service, engine::Lane& lane, WallTime oldest, TaskStats& task) {
  std::ranges::transform(task.counts, lane.counts, task.counts.begin(), std::plus());
  task.recent += lane.meter.read(service.engine.now());
  task.total_latency += lane.meter.total_latency();
  task.oldest_wait = std::max(task.oldest_wait, to_seconds(service.engine.wall() - oldest));
  if (!lane.last_error.empty()) task.last_error = lane.last_error;
  if (task.held_by.empty()) task.held_by = holdup_name(service, lane);
}

std::string text_or_null(std::string_view text) {
  return text.empty() ? "null" : json_string(text);
}

void add_counts(protocol::JsonObject& object, const StateCounts& counts) {
  for (std::size_t state = 0; state < counts.size(); ++state) {
    object.scalar(engine::kStateNames[state], counts[state]);
  }
}

std::string task_json(const TaskStats& task) {
  protocol::JsonObject latency;
  for (const int percent : {50, 90, 99}) {
    latency.scalar(fmt::format("p{}", percent), task.recent.latency.quantile(percent / 100.0));
  }
  protocol::JsonObject object;
  object.text("name", task.name).raw("plugin", text_or_null(task.plugin));
  add_counts(object, task.counts);
  object.scalar("rate", task.recent.rate).scalar("failure_rate", task.recent.failure_rate);
  object.raw("latency", latency.close()).scalar("oldest_wait", task.oldest_wait);
  return object.raw("last_error", text_or_null(task.last_error))
      .raw("held_by", text_or_null(task.held_by))
      .close();
}

void add_workers_by_state(protocol::JsonObject& object, const pool::Report& report) {
  object.scalar("running", report.running)
      .scalar("blocked", report.blocked)
      .scalar("idle", report.idle);
}

std::string pool_json(const PoolStats& pool) {
  protocol::JsonObject object;
  object.text("plugin", pool.plugin).scalar("pid", pool.pid).scalar("threads", pool.report.threads);
  add_workers_by_state(object, pool.report);
  object.scalar("min_threads", pool.settings.min_threads.resolve(pool.settings.tasks_per_request));
  object.scalar("max_threads", pool.settings.max_threads);
  return object.text("last_change", pool.report.last_change.data()).close();
}

std::string stats_json(const Stats& stats) {
  StateCounts counts{};
  for (const TaskStats& task : stats.tasks) {
    std::ranges::transform(counts, task.counts, counts.begin(), std::plus());
  }
  pool::Report all;
  for (const PoolStats& pool : stats.pools) {
    all = {all.threads + pool.report.threads, all.running + pool.report.running,
           all.blocked + pool.report.blocked, all.idle + pool.report.idle};
  }
  protocol::JsonObject workers;
  add_workers_by_state(workers, all);
  protocol::JsonObject store;
  store.scalar("ok", stats.store_error.empty())
      .scalar("bytes", stats.store_bytes)
      .text_if_any("error", stats.store_error);

  protocol::JsonObject object;
  object.text("version", JOBMILL_VERSION)
      .scalar("uptime", stats.uptime)
      .scalar("connections", stats.connections);
  add_counts(object, counts);
  object.scalar("queue_bytes", stats.queue_bytes).scalar("threads", all.threads);
  object.raw("workers", workers.close()).raw("store", store.close());
  if (const auto& status = stats.cluster) {
    protocol::JsonObject cluster;
    cluster.scalar("connected", status->connected).scalar("backlog", status->backlog);
    cluster.scalar("outstanding", status->outstanding).scalar("running", status->running);
    object.raw("cluster", cluster.text_if_any("error", status->error).close());
  }
  return object.list("pools", stats.pools, pool_json).list("tasks", stats.tasks, task_json).close();
}

}  // namespace

Stats gather_stats(Service& service, const Peer* peer) {
  const bool sees_all = peer == nullptr || peer->is_operator();
  const auto oldest = service.engine.oldest_queued();
  Stats stats{.uptime = to_seconds(service.engine.now() - service.started),
              .connections = service.connections,
              .store_bytes = service.store.file_bytes(),
              .store_error = service.engine.storage_error(),
              .cluster = service.cluster()};
  if (sees_all) stats.queue_bytes = service.engine.queue().shared_bytes;
  std::set<std::string> plugins;
  for (const auto& [name, task] : service.engine.queue().tasks()) {
    TaskStats entry{name, task.plugin != nullptr ? task.plugin->name : ""};
    bool shown = task.plugin != nullptr && (sees_all || peer->may_run(service.settings, name));
    for (engine::Lane* lane : task.lanes) {
      // A job that runs on its owner is counted once, as the owner's.
      if (lane->user->id == engine::kOwnGuest) continue;
      if (!sees_all && lane->user->id != peer->user()) continue;
      shown = true;
      stats.queue_bytes += lane->bytes;
      const auto since = oldest.find(lane);
      add_lane(service, *lane, since != oldest.end() ? since->second : service.engine.wall(),
               entry);
    }
    if (!shown) continue;
    plugins.insert(entry.plugin);
    stats.tasks.push_back(std::move(entry));
  }
  for (const supervisor::PluginRunners& plugin : service.supervisor.plugins()) {
    const supervisor::RunnerProcess* runner = plugin.serving();
    if (runner == nullptr || !plugins.contains(plugin.name())) continue;
    stats.pools.push_back(
        {plugin.name(), runner->pid(), runner->report(), service.settings.pool_of(plugin.name())});
  }
  return stats;
}

void show_stats(Session& session, protocol::Params& params, const Reply& reply) {
  const auto format = params.get("format");
  params.finish();
  const bool for_prometheus = format && format->text() != "json";
  if (for_prometheus && format->text() != "prometheus") format->refuse("json or prometheus");
  session.service().supervisor.refresh_reports([reply, for_prometheus] {
    reply.attempt([&](Session& open) {
      const Stats stats = gather_stats(open.service(), &open.peer());
      reply.result(for_prometheus
                       ? protocol::JsonObject().text("text", prometheus_text(stats)).close()
                       : stats_json(stats));
    });
  });
}

}  // namespace jobmill::server
