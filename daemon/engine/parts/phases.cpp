#include "parts/phases.hpp"

#include "parts/requester.hpp"

namespace jobmill::engine {
namespace {

template <typename... Choices>
constexpr unsigned any_of(Choices... phases) {
  return (0U | ... | (1U << static_cast<unsigned>(phases)));
}

// Where a job may go from each phase, in the order of Phase. docs/architecture.md draws it.
constexpr std::array kMoves{
    /* kNew       */ any_of(Phase::kParked, Phase::kStoring, Phase::kWaiting),
    /* kParked    */ any_of(Phase::kStoring, Phase::kGone),
    /* kStoring   */ any_of(Phase::kWaiting, Phase::kGone),
    /* kWaiting   */ any_of(Phase::kQueued, Phase::kFinishing, Phase::kGone),
    /* kQueued    */ any_of(Phase::kWaiting, Phase::kQueued, Phase::kSent),
    /* kSent      */ any_of(Phase::kWaiting),
    /* kFinishing */ any_of(Phase::kGone),
    /* kGone      */ any_of(),
};

bool has_room(Phase phase) {
  return (any_of(phase) & any_of(Phase::kNew, Phase::kParked, Phase::kGone)) == 0;
}

}  // namespace

bool Phases::is_allowed(Phase from, Phase to) {
  return (kMoves[static_cast<std::size_t>(from)] & any_of(to)) != 0;
}

void Phases::transition(Job& job, Phase to, JobQueue* queue) {
  invariant(is_allowed(job.phase, to), "a job moves only as the table of phases allows");
  invariant((queue != nullptr) == (to == Phase::kParked || to == Phase::kQueued),
            "exactly the parked and the queued jobs are in a queue");

  Key* const key = job.key();
  count<-1>(job);
  if (key != nullptr) count_in_key<-1>(job, *key);
  if (has_room(job.phase) != has_room(to)) count_room(job, has_room(to) ? +1 : -1);
  if (job.queue != nullptr) job.queue->remove(job);
  timers_.clear(job);
  if (job.phase == Phase::kQueued && to == Phase::kWaiting) job.lane->lines.withdraw_share(job);

  if (to == Phase::kWaiting && !job.is_accepted()) ++job.lane->counts[job.state];
  job.phase = to;
  if (key != nullptr && queue == &key->waiting) job.round = 0;  // it gets a new one as it leaves
  if (queue != nullptr) queue->push(job);
  if (to == Phase::kQueued) job.lane->note_busy();
  count<+1>(job);
  if (to == Phase::kQueued && job.can_expire()) timers_.set_expiry(job);
  if (key == nullptr) return;
  count_in_key<+1>(job, *key);
  keys_.note_change(*key);
}

void Phases::set_state(Job& job, State state) {
  if (job.state == state) return;
  invariant(job.is_accepted(), "only an accepted job changes its state");
  invariant(!is_finished(job.state), "a job has one outcome");
  if (job.phase == Phase::kSent && counts_against_limits(job)) {
    invariant(state == State::kRunning, "a job that is sent can only start");
    --job.lane->task.unstarted;
  }
  if (Key* key = job.key(); key != nullptr && job.phase == Phase::kSent) {
    --key->unstarted;
    keys_.note_change(*key);
  }
  --job.lane->counts[job.state];
  ++job.lane->counts[state];
  job.state = state;
  if (!is_finished(state) && is_of_interest(job)) observer_.on_state(job);
}

void Phases::set_watched(std::optional<UserId> user, bool is_watched) {
  if (is_watched) {
    watched_.insert(user);
  } else {
    watched_.erase(user);
  }
}

// Adds the job to the counters of its phase, or takes it off them.
template <int kChange>
inline void Phases::count(const Job& job) {
  Lane& lane = *job.lane;
  switch (job.phase) {
    case Phase::kParked:
      lane.parked_count += kChange;
      [[fallthrough]];
    case Phase::kStoring:
      if (job.requester != nullptr) job.requester->count_unaccepted(job, kChange);
      break;
    case Phase::kQueued:
      lane.queued += kChange;
      if (job.requester != nullptr && job.queue == &job.requester->held) lane.held += kChange;
      break;
    case Phase::kSent:
      lane.sent += kChange;
      if (!counts_against_limits(job)) break;
      sent_here_ += kChange;
      lane.task.sent += kChange;
      if (job.state != State::kRunning) lane.task.unstarted += kChange;
      break;
    default:
      break;
  }
}

void Phases::count_room(const Job& job, int change) {
  Lane& lane = *job.lane;
  lane.jobs += change;
  lane.user.jobs += change;
  if (job.rare && is_consumer(job)) lane.user.consumers += change;
}

template <int kChange>
void Phases::count_in_key(const Job& job, Key& key) {
  if (job.phase == Phase::kNew || job.phase == Phase::kGone) return;
  if (job.phase == Phase::kParked) {
    key.parked += kChange;
    return;
  }
  key.jobs += kChange;
  key.lane.keyed_jobs += kChange;
  if (job.phase == Phase::kQueued) {
    if (job.queue == &key.waiting) key.lane.held_by_key += kChange;
    if (!key.lane.keeps_back(job)) key.ready += kChange;
  } else if (job.phase == Phase::kSent) {
    key.sent += kChange;
    if (job.state != State::kRunning) key.unstarted += kChange;
  }
}

void Phases::note_consumer(Job& job) {
  invariant(job.phase > Phase::kParked, "a job that waits for room can free none");
  const bool may_wait_for_others = job.key() != nullptr && job.key()->policy().is_ordered;
  if (is_consumer(job) || may_wait_for_others || job.awaits() != Awaits::kNothing) return;
  job.extras().is_consumer = true;
  ++job.lane->user.consumers;
}

void Phases::forget_consumer(Job& job) {
  if (!is_consumer(job)) return;
  job.extras().is_consumer = false;
  --job.lane->user.consumers;
}

bool Phases::is_consumer(const Job& job) {
  const Extras* extras = job.find_extras();
  return extras != nullptr && extras->is_consumer;
}

bool Phases::counts_against_limits(const Job& job) const {
  return !stations_.station_of(job).abilities.applies_limits;
}

}  // namespace jobmill::engine
