// What users and the daemon itself do to jobs from outside. See Engine.
#pragma once

#include "flows/dispatch.hpp"
#include "flows/intake.hpp"

namespace jobmill::engine {

class Control {
 public:
  Control(Parts& parts, Outcomes& outcomes, Waiting& waiting, Intake& intake, Attempts& attempts,
          Dispatch& dispatch)
      : parts_(parts),
        outcomes_(outcomes),
        waiting_(waiting),
        intake_(intake),
        attempts_(attempts),
        dispatch_(dispatch) {}

  void cancel(Job& job);
  void cancel_if_unstarted(Job& job);
  void disconnect(Requester& requester);
  void set_paused(Task* task, bool paused);  // null for all
  void set_policies(std::function<TaskPolicy(std::string_view)> policy_of);
  void restore(const TaskMark& mark);
  void restore(const KeyMark& mark);
  void fail_orphans();
  void begin_shutdown();
  void stop_running_jobs();

 private:
  void renew_order(const Task& task);

  Parts& parts_;
  Outcomes& outcomes_;
  Waiting& waiting_;
  Intake& intake_;
  Attempts& attempts_;
  Dispatch& dispatch_;
};

}  // namespace jobmill::engine
