// The parts of the daemon that methods act on. All belong to the main thread.
#pragma once

#include "cluster/status.hpp"
#include "schedules/scheduler.hpp"
#include "store/store.hpp"
#include "supervisor/supervisor.hpp"

namespace jobmill::server {

class Events;

struct Reloaded {
  supervisor::Changes plugins;
  std::vector<std::string> sections;
};

struct Service {
  io::Loop& loop;
  engine::Engine& engine;
  Events& events;
  store::Store& store;
  supervisor::Supervisor& supervisor;
  schedules::Scheduler& scheduler;
  settings::Settings& settings;

  // Throws Error for bad settings.
  std::function<void(std::function<void(const Reloaded&)>)> reload;
  std::function<std::optional<cluster::Status>()> cluster;

  Instant started = Clock::now();
  std::size_t connections = 0;
  protocol::JsonReader json;
};

}  // namespace jobmill::server
