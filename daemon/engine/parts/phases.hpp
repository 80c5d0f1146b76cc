// The one place that moves a job between phases and states. It checks each move against a table,
// and keeps all that follows from where jobs are: their queues, their timers and the counters.
#pragma once

#include <set>

#include "parts/keys.hpp"
#include "parts/stations.hpp"
#include "parts/timers.hpp"

namespace jobmill::engine {

class Phases {
 public:
  Phases(Observer& observer, Timers& timers, const Stations& stations, Keys& keys)
      : observer_(observer), timers_(timers), stations_(stations), keys_(keys) {}

  // `queue` is for kParked and kQueued. For kSent, the job must be in its slot.
  void transition(Job& job, Phase to, JobQueue* queue = nullptr);

  // For an accepted job. It tells the Observer, unless the state is a final one.
  void set_state(Job& job, State state);

  static bool is_allowed(Phase from, Phase to);

  // It will take up results that others have left, and waits for no job to do so.
  static void note_consumer(Job& job);
  static void forget_consumer(Job& job);
  static bool is_consumer(const Job& job);

  // Nothing stands for all users.
  void set_watched(std::optional<UserId> user, bool is_watched);
  bool is_watched(const Job& job) const {
    if (watched_.empty()) return false;
    return watched_.contains(std::nullopt) || watched_.contains(job.lane->user.id);
  }
  bool is_of_interest(const Job& job) const { return is_watched(job) || job.is_observed; }

  std::size_t sent_here() const { return sent_here_; }

 private:
  template <int kChange>
  [[gnu::always_inline]] void count(const Job& job);
  static void count_room(const Job& job, int change);
  template <int kChange>
  [[gnu::noinline]] static void count_in_key(const Job& job, Key& key);
  bool counts_against_limits(const Job& job) const;

  Observer& observer_;
  Timers& timers_;
  const Stations& stations_;
  Keys& keys_;
  std::set<std::optional<UserId>> watched_;
  std::size_t sent_here_ = 0;
};

}  // namespace jobmill::engine
