// The end of a job. Its one outcome goes to disk with its callbacks, and only then to anyone else.
// After any of these the job may be gone.
#pragma once

#include "flows/admission.hpp"

namespace jobmill::engine {

class Outcomes {
 public:
  Outcomes(Parts& parts, Admission& admission) : parts_(parts), admission_(admission) {}

  // For a job that is waiting or queued.
  void finish(Job& job, const Outcome& outcome);
  void fail(Job& job, Failure failure);

  // The outcome is on disk, or need not be.
  void conclude(Job& job, const Outcome& outcome);

  // For a job that is not accepted yet.
  void refuse(Job& job, const Error& error);

 private:
  bool can_wait(Job& job, const Record& record) const;
  void spawn_callbacks(Job& job, Record& record);
  void spawn_callback(Job& job, const Blueprint& blueprint, const Record& record);
  void tell_parent(const Job& child, const Outcome& outcome);
  void destroy(Job& job);

  Parts& parts_;
  Admission& admission_;
};

}  // namespace jobmill::engine
