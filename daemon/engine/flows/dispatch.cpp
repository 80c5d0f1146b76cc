#include "flows/dispatch.hpp"

namespace jobmill::engine {
namespace {

// Recalling many jobs costs more than their order is worth, unless they are slow to start.
constexpr std::size_t kCheapToReorder = 64;
constexpr std::size_t kSlotsInInterval = 4096;
constexpr Duration kReorderInterval = std::chrono::milliseconds(1);

bool can_reorder(const Station& station) {
  return station.role == Role::kServing && station.abilities.controls != nullptr;
}

}  // namespace

void Dispatch::send_all() {
  reorder_at_ = Instant::max();
  if (parts_.is_shutting_down) return;
  // All recalls come first, since a job whose task has moved goes back to another group.
  for (Group& group : parts_.lanes.groups()) {
    if (group.is_out_of_order) reorder(group);
  }
  for (Group& group : parts_.lanes.groups()) send_in(group);
}

void Dispatch::send_in(Group& group) {
  for (Station* station : group.stations) {
    if (station->role == Role::kServing) {
      while (send_next(*station, &Lane::ready)) continue;
    } else if (station->role == Role::kQuarantine) {
      while (station->slots_in_use() == 0 && send_next(*station, &Lane::suspects)) continue;
    }
  }
}

// Gives whether a job left the queue.
bool Dispatch::send_next(Station& station, JobQueue Lane::* queue) {
  if (!station.executor.has_credit()) return false;
  Lane* lane = parts_.turns.next_lane(station, queue, parts_.time.now);
  if (lane == nullptr) return false;
  Job& job = (lane->*queue).front();
  if (parts_.blame.must_wait(job)) return false;

  if (JobQueue* holder = holder_of(job)) {
    parts_.phases.transition(job, Phase::kQueued, holder);
  } else {
    parts_.turns.take_turn(job, station, parts_.time.now);
    send(job, station);
  }
  return true;
}

bool Dispatch::send_now(Job& job, Station& station) {
  if (!station.number) return false;  // it is lost
  if (job.phase != Phase::kQueued || job.lane->group != &station.group) return false;
  send(job, station);
  return true;
}

void Dispatch::send(Job& job, Station& station) {
  const Sending sending = attempts_.begin(job, station);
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
    reorder_at_ = std::min(reorder_at_, group.reorder_after);
    return;
  }

  // A longer table takes longer to search.
  group.reorder_after = parts_.time.now + kReorderInterval * (1 + slots / kSlotsInInterval);
  for (Station* station : group.stations) station->ended_since_reorder = 0;
  const bool they_start_fast = ended > jobs / 2;
  if (!is_cheap && they_start_fast) {
    reorder_at_ = std::min(reorder_at_, group.reorder_after);
    return;
  }
  for (Station* station : group.stations) {
    if (can_reorder(*station)) attempts_.recall_all(*station);
  }
  group.is_out_of_order = false;
}

void Dispatch::set_stalled(Requester& requester, bool is_stalled) {
  if (requester.is_stalled == is_stalled) return;
  requester.is_stalled = is_stalled;
  if (!is_stalled) requeue_all(requester.held);
  parts_.stations.for_each_sent_job([&](Job& job) {
    if (job.requester == &requester) update_hold(job);
  });
}

void Dispatch::follow_store() {
  if (store_is_behind_ == parts_.journal.is_behind()) return;
  store_is_behind_ = !store_is_behind_;
  if (!store_is_behind_) requeue_all(held_for_store_);
  parts_.stations.for_each_sent_job([this](Job& job) { update_hold(job); });
}

JobQueue* Dispatch::holder_of(const Job& job) {
  if (job.requester != nullptr && job.requester->is_stalled) return &job.requester->held;
  return job.is_durable() && store_is_behind_ ? &held_for_store_ : nullptr;
}

void Dispatch::requeue_all(JobQueue& held) {
  while (!held.empty()) waiting_.enqueue(held.front());
}

}  // namespace jobmill::engine
