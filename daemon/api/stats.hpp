// One snapshot of the daemon, as one user may see it, for `stats` and for Prometheus.
#pragma once

#include "api/service.hpp"

namespace jobmill::api {

struct TaskStats {
  std::string name;
  std::string plugin;
  engine::StateCounts counts;
  std::uint64_t failed_attempts = 0;
  std::uint32_t only_crashes = 0;
  bool is_paused = false;
  std::size_t in_backoff = 0;
  std::size_t stored_failures = 0;
  engine::Meter::Reading recent;
  double total_latency = 0;
  double oldest_wait = 0;
  std::string last_error;
  std::string_view held_by;
  std::optional<pool::KindReport> seen;  // by its pool
};

struct PoolStats {
  std::string plugin;
  pid_t pid = 0;
  pool::Report report;
  pool::Settings settings;
  std::size_t memory = 0;
  std::vector<KindListing> kinds;  // with no name that the viewer may not know
};

struct UserStats {
  engine::UserId id = 0;
  std::string name;
  engine::Amount held;
  engine::Amount share;
  std::size_t parked = 0;
  std::size_t history_bytes = 0;
};

struct ResourceStats : engine::ResourceFigures {
  bool is_configured = false;
};

struct Stats {
  double uptime = 0;
  std::size_t connections = 0;
  engine::Amount queue;
  std::size_t store_bytes = 0;
  std::optional<std::size_t> store_cap;
  std::string store_error;
  std::vector<TaskStats> tasks;
  std::vector<PoolStats> pools;
  std::vector<UserStats> users;
  std::vector<ResourceStats> resources;
  std::optional<protocol::ClusterStatus> cluster;
  std::string restart;  // JSON, or empty
};

// The pools' figures are as fresh as their last reports.
Stats gather_stats(Service& service, const Identity& viewer);

std::string prometheus_text(const Stats& stats);
std::string restart_json(const RestartStatus& status, const Identity& viewer, bool sees_all);

}  // namespace jobmill::api
