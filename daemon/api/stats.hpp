// One snapshot of the daemon, as one user may see it, for `stats` and for Prometheus.
#pragma once

#include "api/service.hpp"

namespace jobmill::api {

struct TaskStats {
  std::string name;
  std::string plugin;
  engine::StateCounts counts;
  engine::Meter::Reading recent;
  double total_latency = 0;
  double oldest_wait = 0;
  std::string last_error;
  std::string_view held_by;
};

struct PoolStats {
  std::string plugin;
  pid_t pid = 0;
  pool::Report report;
  pool::Settings settings;
};

struct Stats {
  double uptime = 0;
  std::size_t connections = 0;
  std::size_t queue_bytes = 0;
  std::size_t store_bytes = 0;
  std::string store_error;
  std::vector<TaskStats> tasks;
  std::vector<PoolStats> pools;
  std::optional<protocol::ClusterStatus> cluster;
};

// The pools' figures are as fresh as their last reports.
Stats gather_stats(Service& service, const Identity& viewer);

std::string prometheus_text(const Stats& stats);

}  // namespace jobmill::api
