// The parts of the daemon that methods act on. All belong to the main thread.
#pragma once

#include <unordered_set>

#include "api/access_tokens.hpp"
#include "api/cascade_waits.hpp"
#include "api/change_log.hpp"
#include "api/gate.hpp"
#include "api/retries.hpp"
#include "api/tokens.hpp"
#include "io/errands.hpp"
#include "schedules/scheduler.hpp"
#include "store/store.hpp"

namespace jobmill::api {

class Call;
class Events;

// Owns calls that wait.
using Calls = std::unordered_set<std::shared_ptr<Call>>;

struct Service {
  Gate gate_for(const Identity& identity) const { return {settings, surroundings, identity}; }

  io::Loop& loop;
  io::Errands& errands;
  engine::Engine& engine;
  Events& events;
  store::Store& store;
  schedules::Scheduler& scheduler;
  settings::Settings& settings;
  Surroundings& surroundings;

  Instant started = Clock::now();
  std::size_t connections = 0;
  protocol::JsonReader json;
  Retries retries;
  Tokens tokens;
  AccessTokens access_tokens{loop, engine};
  ChangeLog changes;
  CascadeWaits cascade_waits{loop, engine};
  std::map<engine::UserId, std::size_t> open_calls;
  Calls persistent_calls;  // which go on when their caller has gone
};

}  // namespace jobmill::api
