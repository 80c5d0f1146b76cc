// Joins the parts and the flows. Each flow uses only those above it here.
#pragma once

#include "flows/amending.hpp"
#include "flows/commits.hpp"
#include "flows/control.hpp"
#include "flows/fetching.hpp"
#include "flows/spawning.hpp"

namespace jobmill::engine {

struct Core {
  Core(Observer& observer, Serial first_serial)
      : parts(observer), admission(parts, first_serial), waiting(parts, outcomes, first_serial) {}

  void settle();
  bool has_work_left() const { return has_freed_room_ || parts.agenda.has_work(); }
  Instant next_deadline() const;

  Parts parts;
  Admission admission;
  Outcomes outcomes{parts, admission};
  Waiting waiting;
  Intake intake{parts, admission, outcomes, waiting};
  Attempts attempts{parts, waiting};
  Amending amending{parts, admission, intake, attempts};
  Spawning spawning{parts, admission, waiting, intake, attempts};
  Fetching fetching{parts, outcomes, waiting};
  Stalls stalls{parts, attempts};
  Reports reports{parts, outcomes, waiting, attempts, stalls};
  Granting granting{parts, waiting, attempts};
  Dispatch dispatch{parts, waiting, attempts, reports, granting};
  Commits commits{parts, outcomes, waiting, attempts};
  Control control{parts, outcomes, waiting, intake, attempts, dispatch};

 private:
  void fire(const TimerEntry& timer);
  void take_step(Agenda::Items& items);

  bool has_freed_room_ = false;  // after it last let jobs in
};

}  // namespace jobmill::engine
