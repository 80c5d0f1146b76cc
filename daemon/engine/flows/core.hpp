// Joins the parts and the flows. Each flow uses only those above it here.
#pragma once

#include "flows/commits.hpp"
#include "flows/control.hpp"

namespace jobmill::engine {

struct Core {
  Core(Observer& observer, Serial first_serial)
      : parts(observer), admission(parts, first_serial), waiting(parts, outcomes, first_serial) {}

  void settle();
  Instant next_deadline() const;

  Parts parts;
  Admission admission;
  Outcomes outcomes{parts, admission};
  Waiting waiting;
  Intake intake{parts, admission, outcomes, waiting};
  Attempts attempts{parts, outcomes, waiting};
  Reports reports{parts, outcomes, waiting, attempts};
  Dispatch dispatch{parts, waiting, attempts, reports};
  Commits commits{parts, outcomes, waiting, attempts};
  Control control{parts, outcomes, waiting, intake, attempts, dispatch};

 private:
  void fire(const TimerEntry& timer);
  void advance_agenda();
};

}  // namespace jobmill::engine
