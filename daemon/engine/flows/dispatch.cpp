#include "flows/dispatch.hpp"

#include "parts/holds.hpp"

namespace jobmill::engine {
namespace {

// Recalling many jobs costs more than their order is worth, unless they are slow to start.
constexpr std::size_t kCheapToReorder = 64;
constexpr std::size_t kSlotsInInterval = 4096;
constexpr Duration kReorderInterval = std::chrono::milliseconds(1);

constexpr int kResumedAtOnce = 256;

constexpr std::size_t kMostBeyondCreditForLane = 16;
constexpr std::size_t kMostBeyondCredit = 1024;

bool can_reorder(const Station& station) {
  return station.role == Role::kServing && station.abilities.controls != nullptr;
}

bool can_take_more(const Station& station, Credit credit) {
  if (credit == Credit::kBeyond) {
    if (!can_reorder(station) || station.beyond_credit() >= kMostBeyondCredit) return false;
    return station.abilities.controls->wants_other_lanes() && !station.executor.has_credit();
  }
  if (station.role == Role::kQuarantine && station.slots_in_use() > 0) return false;
  return station.executor.has_credit();
}

// A lane that is alone in the executor is the one whose jobs cannot start.
bool may_go_beyond_credit(const Station& station, const Lane& lane) {
  const Presence presence = station.presence_of(lane);
  const bool is_alone = presence.jobs > 0 && presence.jobs == station.job_count();
  return !is_alone && presence.beyond_credit < kMostBeyondCreditForLane;
}

}  // namespace

void Dispatch::send_all() {
  next_round_ = Instant::max();
  if (parts_.is_shutting_down) return;
  steps_left_ = parts_.limits.steps_in_round;
  granting_.begin_round();
  granting_.review();
  // All recalls come first, since a job whose task has moved goes back to another group.
  for (Group& group : parts_.lanes.groups()) {
    parts_.turns.note_lifted_limits(group, parts_.time.now);
    if (group.is_out_of_order) reorder(group);
  }
  for (Group& group : parts_.lanes.groups()) {
    if (!group.busy.empty()) send_in(group);
  }
  if (steps_left_ == 0 || granting_.wants_another_round()) next_round_ = parts_.time.now;
}

void Dispatch::send_in(Group& group) {
  for (Lane* lane : group.busy) {
    if (!may_resume_deferred(*lane)) continue;
    for (int count = 0; count < kResumedAtOnce && !lane->deferred.empty(); ++count) {
      waiting_.enqueue(lane->deferred.front());
    }
  }
  for (Station* station : group.stations) {
    if (station->role == Role::kNone) continue;
    send_to(*station, Credit::kWithin);
    // A lane that was alone in the first pass may have company after it.
    while (send_to(*station, Credit::kBeyond)) continue;
  }
  std::erase_if(group.busy, [this](Lane* lane) {
    if (may_resume_deferred(*lane)) next_round_ = parts_.time.now;
    lane->was_limited = lane->queued > 0 && parts_.turns.is_limited(lane->task, parts_.time.now);
    lane->is_listed_as_busy = lane->queued > 0;
    return lane->queued == 0;
  });
  next_round_ = std::min(next_round_, Turns::next_rate_opening(group, parts_.time.now));
}

// Gives whether it sent any job.
bool Dispatch::send_to(Station& station, Credit credit) {
  if (!can_take_more(station, credit)) return false;
  bool has_sent = false;
  for (Lane* lane : station.group.busy) {
    if (const Job* job = next_for(station, *lane, credit)) rota_.add(*job);
  }
  rota_.start();
  Job* next = nullptr;  // of the lane that had the last turn
  while (can_take_more(station, credit)) {
    Lane* lane = rota_.take();
    if (lane == nullptr) break;
    // Another user's job may have taken its task's last place meanwhile.
    Job* job = next != nullptr && next->lane == lane ? next : next_for(station, *lane, credit);
    JobQueue* holder = job != nullptr ? holder_of(parts_, *job) : nullptr;
    if (holder != nullptr) {
      keep_back(parts_, *job, *holder);
      if (steps_left_ > 0) --steps_left_;
    } else if (job != nullptr) {
      parts_.turns.take_turn(*job, station, parts_.time.now);
      send(*job, station, credit);
      has_sent = true;
      // Jobs that rank below the lane's next must not take the rest of the credit meanwhile.
      if (lane->lines.has_more_to_grant && lane->lines.grants().empty()) break;
    }
    const bool must_stop = holder != nullptr && steps_left_ == 0;
    next = must_stop ? nullptr : next_for(station, *lane, credit);
    rota_.pass_on(next);
  }
  rota_.clear();
  return has_sent;
}

// What is next to be sent or kept back. Attached jobs go on while another waits for the store.
Job* Dispatch::next_for(const Station& station, Lane& lane, Credit credit) const {
  if (credit == Credit::kBeyond && !may_go_beyond_credit(station, lane)) return nullptr;
  const auto waits_for_store = [&](Job& job) {
    if (!job.writes_to_store()) return false;
    if (lane.user.store_is_behind) return true;
    return !can_be_sent(job) && holder_of(parts_, job) == nullptr;
  };
  Job* job = nullptr;
  if (station.role == Role::kServing) {
    job = lane.first();
    if (job != nullptr && waits_for_store(*job)) {
      job = lane.attached.empty() ? nullptr : &lane.attached.front();
    }
  } else if (!lane.suspects.empty()) {
    job = &lane.suspects.front();
    if (waits_for_store(*job) || parts_.blame.must_wait(*job)) return nullptr;
  }
  // The timer of one that has expired is due, and ends it in one of the next rounds.
  if (job == nullptr || waiting_.has_expired(*job)) return nullptr;
  return parts_.turns.holdup(lane, station, parts_.time.now) == Holdup::kNone ? job : nullptr;
}

bool Dispatch::may_resume_deferred(Lane& lane) const {
  if (lane.deferred.empty() || must_defer(parts_, lane.user)) return false;
  const Job* first = lane.first();
  return first == nullptr || JobQueue::is_ahead(lane.deferred.front(), *first);
}

bool Dispatch::send_now(Job& job, Station& station) {
  if (!station.number) return false;  // it is lost
  if (job.phase != Phase::kQueued || job.lane->group != &station.group) return false;
  if (!has_cargo(job)) drop_cargo(job);
  send(job, station, Credit::kWithin);
  return true;
}

void Dispatch::send(Job& job, Station& station, Credit credit) {
  Sending sending = attempts_.begin(job, station);
  if (credit == Credit::kBeyond) {
    station.set_beyond_credit(sending.slot, true);
    sending.announces_start = true;  // which makes room for the lane's next
  }
  if (auto failure = station.executor.send(job, sending)) {
    reports_.failed(station, sending.slot, std::move(*failure));
  }
}

// Takes back the jobs that have not started, so that a newcomer gets its turn among them.
void Dispatch::reorder(Group& group) {
  std::size_t slots = 0;
  std::size_t jobs = 0;
  std::size_t ended = 0;
  for (const Station* station : group.stations) {
    if (!can_reorder(*station)) continue;
    slots += station->slot_count();
    jobs += station->job_count();
    ended += station->ended_since_reorder;
  }
  const bool is_cheap = slots <= kCheapToReorder || jobs == 0;
  if (!is_cheap && parts_.time.now < group.reorder_after) {
    next_round_ = std::min(next_round_, group.reorder_after);
    return;
  }

  // A longer table takes longer to search.
  group.reorder_after = parts_.time.now + kReorderInterval * (1 + slots / kSlotsInInterval);
  for (Station* station : group.stations) station->ended_since_reorder = 0;
  const bool they_start_fast = ended > jobs / 2;
  if (!is_cheap && they_start_fast) {
    next_round_ = std::min(next_round_, group.reorder_after);
    return;
  }
  for (Station* station : group.stations) {
    if (can_reorder(*station)) attempts_.recall_all(*station);
  }
  granting_.review();  // the recalled jobs have given up their shares
  group.is_out_of_order = false;
}

void Dispatch::set_stalled(Requester& requester, bool is_stalled) {
  if (requester.is_stalled == is_stalled) return;
  requester.is_stalled = is_stalled;
  while (!is_stalled && !requester.held.empty()) waiting_.enqueue(requester.held.front());
  parts_.stations.for_each_sent_job([&](Job& job) {
    if (job.requester == &requester) update_hold(job);
  });
}

void Dispatch::follow_store() {
  const Journal& journal = parts_.journal;
  parts_.lanes.for_each_user([&](User& user) {
    user.has_much_unstored = journal.has_much_of(user.id, user.has_much_unstored);
    const bool is_behind = user.has_much_unstored || !journal.error().empty();
    if (user.store_is_behind == is_behind) return;
    user.store_is_behind = is_behind;
    parts_.stations.for_each_sent_job([&](Job& job) {
      if (&job.lane->user == &user) update_hold(job);
    });
  });
}

void Dispatch::set_awaits_restart(bool awaits) {
  parts_.awaits_restart = awaits;
  for (Lane& lane : parts_.lanes.all()) {
    while (!awaits && !lane.until_restart.empty()) waiting_.enqueue(lane.until_restart.front());
  }
  parts_.stations.for_each_sent_job([this](Job& job) {
    if (must_await_restart(parts_, job) && attempts_.recall(job)) waiting_.advance(job);
  });
}

bool Dispatch::holds_for_restart(Lane& lane) const {
  Job* first = lane.first();
  return !lane.until_restart.empty() || (first != nullptr && must_await_restart(parts_, *first));
}

void Dispatch::update_hold(Job& job) {
  const bool waits_for_store = job.writes_to_store() && job.lane->user.store_is_behind;
  attempts_.set_held(job, has_stalled_client(job) || waits_for_store);
}

}  // namespace jobmill::engine
