// The ways in: from a client, from a schedule, and back from the store. Each asks its Authority
// about the job and all its callbacks, and then waits its turn for room.
#pragma once

#include "engine/engine.hpp"
#include "flows/waiting.hpp"

namespace jobmill::engine {

class Intake {
 public:
  Intake(Parts& parts, Admission& admission, Outcomes& outcomes, Waiting& waiting)
      : parts_(parts), admission_(admission), outcomes_(outcomes), waiting_(waiting) {}

  // As those of Engine.
  Job& submit(const Authority& authority, Requester& requester, Submission& submission);
  Job& reopen(const Authority& authority, StoredJob stored);
  void check_schedule(const Authority& authority, const Blueprint& job);
  Job* run_schedule(const Authority& authority, UserId user, const std::string& schedule,
                    const Blueprint& job);
  void recover(const StoredJob& stored, bool daemon_died);
  void check_accepting(bool durable) const;
  void check(const Authority& authority, const Proposal& job, bool is_durable);
  void check_job(const Authority& authority, const Proposal& job);  // whatever the store can do
  void check_storage() const;

  // Takes up the recovered jobs that had to wait until all the others were back.
  void resume_recovered();

  // Lets a parked job in, whether or not there is room.
  void admit(Job& job);
  // Gives whether any job left the parked ones.
  bool admit_parked();

 private:
  struct Recovered {
    Serial serial;
    bool was_running_here;
    bool daemon_died;
  };

  void resume(Job& job, const Recovered& recovered);
  void check_reopening(const StoredJob& stored);
  Job& restore(const StoredJob& stored);
  void enter(Job& job, const std::vector<Prerequisite>& prerequisites,
             std::optional<Duration> admit_timeout);

  Parts& parts_;
  Admission& admission_;
  Outcomes& outcomes_;
  Waiting& waiting_;
  std::vector<Recovered> to_resume_;
};

}  // namespace jobmill::engine
