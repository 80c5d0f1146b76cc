// Moves queued jobs to executors, and back where order or a slow reader calls for it.
#pragma once

#include "flows/reports.hpp"

namespace jobmill::engine {

class Dispatch {
 public:
  Dispatch(Parts& parts, Waiting& waiting, Attempts& attempts, Reports& reports)
      : parts_(parts), waiting_(waiting), attempts_(attempts), reports_(reports) {}

  void send_all();
  // Whatever its turn. False if the job is not queued in the station's group.
  bool send_now(Job& job, Station& station);

  // A job is held while what it would produce has nowhere to go: to its client, or to the store.
  void set_stalled(Requester& requester, bool is_stalled);
  void follow_store();
  bool store_is_behind() const { return store_is_behind_; }

  Instant next_deadline() const { return reorder_at_; }

 private:
  void send_in(Group& group);
  bool send_next(Station& station, JobQueue Lane::* queue);
  void send(Job& job, Station& station);
  void reorder(Group& group);
  JobQueue* holder_of(const Job& job);
  void update_hold(Job& job) { attempts_.set_held(job, holder_of(job) != nullptr); }
  void requeue_all(JobQueue& held);

  Parts& parts_;
  Waiting& waiting_;
  Attempts& attempts_;
  Reports& reports_;
  Instant reorder_at_ = Instant::max();
  bool store_is_behind_ = false;
  JobQueue held_for_store_;
};

}  // namespace jobmill::engine
