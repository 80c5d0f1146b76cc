// All of the engine's state. Each part outlasts those below it here.
#pragma once

#include "parts/blame.hpp"
#include "parts/brood.hpp"
#include "parts/cargo.hpp"
#include "parts/dependencies.hpp"
#include "parts/journal.hpp"
#include "parts/phases.hpp"
#include "parts/requester.hpp"
#include "parts/turns.hpp"

namespace jobmill::engine {

struct Parts {
  explicit Parts(Observer& port) : observer(port) {}

  Observer& observer;
  Limits limits;
  Times time;
  bool is_shutting_down = false;
  bool stores_in_shutdown = false;  // durable submits are still taken
  bool awaits_restart = false;

  Ledger ledger;
  Resources resources;
  Lanes lanes{ledger};
  Dependencies dependencies{ledger, table, agenda};  // jobs give their shared values back to it
  Families families{agenda};
  JobTable table;
  Timers timers;
  Stations stations;
  Keys keys;
  Phases phases{observer, timers, stations, keys};
  Turns turns;
  Agenda agenda;
  Blame blame;
  Journal journal;
};

}  // namespace jobmill::engine
