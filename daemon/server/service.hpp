// The parts of the daemon that methods act on. All belong to the main thread.
#pragma once

#include "schedules/scheduler.hpp"
#include "store/store.hpp"
#include "supervisor/supervisor.hpp"

namespace jobmill::server {

class Events;

struct ClusterStatus {
  bool connected = false;
  std::uint64_t backlog = 0;      // jobs in the stream, from all hosts
  std::uint64_t outstanding = 0;  // ours, out in the cluster
  std::uint64_t running = 0;      // taken from the stream by this host
  std::size_t max_job_bytes = 0;
  std::string error;
};

struct Reloaded {
  supervisor::Changes plugins;
  std::vector<std::string> sections;
};

struct Service {
  io::Loop& loop;
  jobs::Engine& engine;
  Events& events;
  store::Store& store;
  supervisor::Supervisor& supervisor;
  schedules::Scheduler& scheduler;
  settings::Settings& settings;

  // Throws Error for bad settings.
  std::function<void(std::function<void(const Reloaded&)>)> reload;
  std::function<std::optional<ClusterStatus>()> cluster;

  Instant started = Clock::now();
  std::size_t connections = 0;
  protocol::JsonReader json;
};

}  // namespace jobmill::server
