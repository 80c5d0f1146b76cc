// The stats as Prometheus metrics.
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <cmath>

#include "api/stats.hpp"

namespace jobmill::api {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricType;
using Labels = std::vector<ClientMetric::Label>;

class Families {
 public:
  // Samples go to the family that was begun last.
  Families& begin(const std::string& name, MetricType type, const std::string& help) {
    families_.push_back({"jobmill_" + name, help, type});
    return *this;
  }

  template <typename Number>
  ClientMetric& add(Number value, Labels labels = {}) {
    ClientMetric& sample = families_.back().metric.emplace_back();
    sample.label = std::move(labels);
    sample.gauge.value = sample.counter.value = static_cast<double>(value);
    return sample;
  }

  std::string text() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  std::vector<prometheus::MetricFamily> families_;
};

void add_states(Families& families, const Stats& stats, bool finished) {
  for (const TaskStats& task : stats.tasks) {
    for (const engine::State state : engine::kStates) {
      if (is_finished(state) != finished) continue;
      families.add(task.counts[state],
                   {{"task", task.name}, {"state", std::string(name_of(state))}});
    }
  }
}

void add_tasks(Families& families, const Stats& stats) {
  add_states(families.begin("jobs", MetricType::Gauge, "Unfinished jobs."), stats, false);
  add_states(
      families.begin("jobs_finished_total", MetricType::Counter, "Outcomes since the start."),
      stats, true);
  const auto add_each = [&](auto TaskStats::* figure) {
    for (const TaskStats& task : stats.tasks) families.add(task.*figure, {{"task", task.name}});
  };
  families.begin("attempts_failed_total", MetricType::Counter, "Failed attempts since the start.");
  add_each(&TaskStats::failed_attempts);
  families.begin("jobs_in_backoff", MetricType::Gauge, "Jobs that wait for a retry.");
  add_each(&TaskStats::in_backoff);
  families.begin("stored_failures", MetricType::Gauge, "Failed jobs in the store.");
  add_each(&TaskStats::stored_failures);
  families.begin("oldest_wait_seconds", MetricType::Gauge, "Age of the oldest queued job.");
  add_each(&TaskStats::oldest_wait);
  families.begin("job_latency_seconds", MetricType::Summary,
                 "Time from acceptance to success or failure.");
  for (const TaskStats& task : stats.tasks) {
    ClientMetric::Summary& summary = families.add(0, {{"task", task.name}}).summary;
    summary.sample_count =
        task.counts[engine::State::kSucceeded] + task.counts[engine::State::kFailed];
    summary.sample_sum = task.total_latency;
    const engine::Histogram& recent = task.recent.latency;
    for (const double fraction : {0.5, 0.9, 0.99}) {
      summary.quantile.push_back({fraction, recent.count() > 0 ? recent.quantile(fraction) : NAN});
    }
  }
}

void add_users(Families& families, const Stats& stats) {
  const auto add_amounts = [&](engine::Amount UserStats::* amount) {
    for (const UserStats& user : stats.users) {
      families.add((user.*amount).memory, {{"user", user.name}, {"of", "memory"}});
      families.add((user.*amount).disk, {{"user", user.name}, {"of", "disk"}});
    }
  };
  families.begin("user_queue_bytes", MetricType::Gauge, "What a user's unfinished jobs hold.");
  add_amounts(&UserStats::held);
  families.begin("user_share_bytes", MetricType::Gauge, "What they may hold, as things stand.");
  add_amounts(&UserStats::share);
  families.begin("user_history_bytes", MetricType::Gauge, "A user's finished jobs, and output.");
  for (const UserStats& user : stats.users) families.add(user.history_bytes, {{"user", user.name}});
}

void add_resources(Families& families, const Stats& stats) {
  const auto add_each = [&](double engine::ResourceFigures::* figure) {
    for (const ResourceStats& resource : stats.resources) {
      families.add(resource.*figure, {{"resource", resource.name}});
    }
  };
  families.begin("resource_capacity", MetricType::Gauge, "How much there is of a resource.");
  add_each(&ResourceStats::total);
  families.begin("resource_in_use", MetricType::Gauge, "How much of it jobs hold by their needs.");
  add_each(&ResourceStats::in_use);
}

}  // namespace

std::string prometheus_text(const Stats& stats) {
  constexpr MetricType kGauge = MetricType::Gauge;
  Families families;
  families.begin("build_info", kGauge, "The daemon's version.")
      .add(1, {{"version", JOBMILL_VERSION}});
  families.begin("uptime_seconds", kGauge, "Time since the daemon started.").add(stats.uptime);
  families.begin("connections", kGauge, "Open client connections.").add(stats.connections);
  families.begin("queue_bytes", kGauge, "Memory that counts against queue.max_bytes.")
      .add(stats.queue.memory);
  families.begin("queue_disk_bytes", kGauge, "Disk that counts against queue.max_disk.")
      .add(stats.queue.disk);
  families.begin("store_bytes", kGauge, "Size of the database files.").add(stats.store_bytes);
  families.begin("store_up", kGauge, "Whether the store can write.").add(stats.store_error.empty());
  add_tasks(families, stats);
  add_users(families, stats);
  add_resources(families, stats);
  families.begin("runner_memory_bytes", kGauge, "Resident memory of a plugin's runners.");
  for (const PoolStats& pool : stats.pools) families.add(pool.memory, {{"plugin", pool.plugin}});
  families.begin("workers", kGauge, "Worker threads.");
  for (const PoolStats& pool : stats.pools) {
    families.add(pool.report.running, {{"plugin", pool.plugin}, {"state", "running"}});
    families.add(pool.report.blocked, {{"plugin", pool.plugin}, {"state", "blocked"}});
    families.add(pool.report.idle, {{"plugin", pool.plugin}, {"state", "idle"}});
  }
  if (stats.cluster) {
    families.begin("cluster_up", kGauge, "Whether NATS is reachable.")
        .add(stats.cluster->connected);
    families.begin("cluster_backlog_jobs", kGauge, "Jobs in the stream.")
        .add(stats.cluster->backlog);
  }
  return families.text();
}

}  // namespace jobmill::api
