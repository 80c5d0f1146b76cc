// A running job's children and checkpoints. See Run.
//
// Children do not count against `queue.capacity`, and never wait for room. When their user's share
// is full, their parent's run ends instead, and it starts again once there is room. If no job is
// left that could make any, the newest such parent may overdraw, so a tree cannot deadlock.
#pragma once

#include "engine/run.hpp"
#include "flows/attempts.hpp"
#include "flows/intake.hpp"

namespace jobmill::engine {

// Makes it if the job has none. Call Job::recharge() after a change.
Verdict& verdict_of(Job& job);

class Spawning {
 public:
  Spawning(Parts& parts, Admission& admission, Waiting& waiting, Intake& intake, Attempts& attempts)
      : parts_(parts),
        admission_(admission),
        waiting_(waiting),
        intake_(intake),
        attempts_(attempts) {}

  bool spawn(const Authority& authority, Job& parent, const Child& child);
  bool gather(Job& parent);
  std::optional<Receipt> checkpoint(Job& job, std::string_view data);

  // Wakes the parents that wait for room.
  void review_room();
  bool has_parent_to_wake() const;

 private:
  bool may_go_on(Job& job);
  void check(const Authority& authority, const Job& parent, const Child& child);
  bool has_room_for_child_of(Job& parent);
  bool has_parent_to_wake(const User& user) const;
  bool can_make_room(const User& user) const;
  static void end_run(Job& job, Awaits awaits);

  Parts& parts_;
  Admission& admission_;
  Waiting& waiting_;
  Intake& intake_;
  Attempts& attempts_;
};

}  // namespace jobmill::engine
