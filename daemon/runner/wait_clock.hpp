// Keeps the record of one attempt's waits in its slot, from which the daemon extends its timeout.
#pragma once

#include "link/table.hpp"

namespace jobmill::runner {

class WaitClock {
 public:
  // It does nothing for a job without a timeout.
  WaitClock(link::Waits& waits, Duration timeout) : waits_(waits), timeout_(timeout) {}

  bool is_needed() const { return timeout_ != Duration::zero(); }

  void begin_attempt();

  // Around each stay on a worker. The job is ready for the next one from `ready_at`.
  void take_worker();
  void leave_worker(Instant ready_at);

  void begin_wait(Instant since);
  void end_wait();

 private:
  Duration thread_has_waited() const;

  link::Waits& waits_;
  const Duration timeout_;
};

}  // namespace jobmill::runner
