// Moves queued jobs to executors, and back where order or a slow reader calls for it.
#pragma once

#include "flows/granting.hpp"
#include "flows/reports.hpp"
#include "parts/rota.hpp"

namespace jobmill::engine {

// An executor that has no credit may still ask for a few jobs of other lanes.
enum class Credit { kWithin, kBeyond };

class Dispatch {
 public:
  Dispatch(Parts& parts, Waiting& waiting, Attempts& attempts, Reports& reports, Granting& granting)
      : parts_(parts),
        waiting_(waiting),
        attempts_(attempts),
        reports_(reports),
        granting_(granting) {}

  void send_all();
  // Whatever its turn, and with or without its cargo. False if the job is not queued in the
  // station's group.
  bool send_now(Job& job, Station& station);

  // A job is held while what it would produce has nowhere to go: to its client, or to the store.
  void set_stalled(Requester& requester, bool is_stalled);
  void follow_store();

  // As Engine::set_awaits_restart().
  void set_awaits_restart(bool awaits);
  bool holds_for_restart(Lane& lane) const;

  Instant next_deadline() const { return next_round_; }

 private:
  void send_in(Group& group);
  bool send_to(Station& station, Credit credit);
  Job* next_for(const Station& station, Lane& lane, Credit credit) const;
  void send(Job& job, Station& station, Credit credit);
  void reorder(Group& group);
  bool may_resume_deferred(Lane& lane) const;
  void update_hold(Job& job);

  Parts& parts_;
  Waiting& waiting_;
  Attempts& attempts_;
  Reports& reports_;
  Granting& granting_;
  Rota rota_;
  std::size_t steps_left_ = 0;  // for keeping jobs back in this round
  Instant next_round_ = Instant::max();
};

}  // namespace jobmill::engine
