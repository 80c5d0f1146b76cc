// All of the engine's state. Each part knows only those above it here.
#pragma once

#include "parts/blame.hpp"
#include "parts/dependencies.hpp"
#include "parts/journal.hpp"
#include "parts/phases.hpp"
#include "parts/requester.hpp"
#include "parts/turns.hpp"

namespace jobmill::engine {

struct Parts {
  explicit Parts(Observer& port) : observer(port) {}

  Observer& observer;
  Times time;
  bool is_shutting_down = false;

  Ledger ledger;
  Lanes lanes{ledger.queue()};
  JobTable table;
  Timers timers;
  Stations stations;
  Phases phases{observer, timers, stations};
  Turns turns;
  Agenda agenda;
  Dependencies dependencies{table, agenda, ledger.values()};
  Blame blame;
  Journal journal;
};

}  // namespace jobmill::engine
