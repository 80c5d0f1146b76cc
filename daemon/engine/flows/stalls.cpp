#include "flows/stalls.hpp"

#include <algorithm>

namespace jobmill::engine {
namespace {

constexpr Duration kLongestBetweenReviews = std::chrono::seconds(1);

bool may_hold_up_others(const Job& job) {
  return has_stalled_client(job) && job.lane->task.policy.concurrency != SIZE_MAX;
}

}  // namespace

void Stalls::note_blocked(const Job& job) {
  if (!may_hold_up_others(job)) return;
  const Duration wait = std::min(parts_.limits.stall_timeout, kLongestBetweenReviews);
  next_review_ = std::min(next_review_, parts_.time.now + wait);
}

void Stalls::review() {
  if (parts_.time.now < next_review_) return;
  next_review_ = Instant::max();
  parts_.stations.for_each_sent_job([this](Job& job) {
    const Attempt& attempt = parts_.stations.attempt_of(job);
    if (!attempt.is_blocked() || attempt.stop != Stop::kNone || !may_hold_up_others(job)) return;
    const Task& task = job.lane->task;
    const bool is_overdue = attempt.blocked_for(parts_.time.now) >= parts_.limits.stall_timeout;
    if (is_overdue && !parts_.turns.is_paused(task) && others_wait_for_a_place(task)) {
      take_place_from(job);
    } else {
      note_blocked(job);
    }
  });
}

// The jobs of clients that do not read would not take it, so those are first moved aside.
bool Stalls::others_wait_for_a_place(const Task& task) {
  if (task.sent < task.policy.concurrency) return false;
  for (const auto& [key, lane] : task.lanes) {
    if (lane->route == Route::kRemote) continue;
    Job* first = lane->first();
    for (; first != nullptr && has_stalled_client(*first); first = lane->first()) {
      drop_cargo(*first);
      parts_.phases.transition(*first, Phase::kQueued, &first->requester->held);
    }
    if (first != nullptr || !lane->suspects.empty()) return true;
  }
  return false;
}

// A durable job needs no client, since its output is stored.
void Stalls::take_place_from(Job& job) {
  if (!job.is_durable()) {
    attempts_.stop(job, Stop::kStalled);
    return;
  }
  job.requester->client.on_refused(
      job, {Reason::kLeftBehind,
            "its output was not read for results.stall_timeout while other jobs waited for its "
            "place; the job goes on, and `logs` has the rest"});
  job.requester->detach(job);
  attempts_.set_held(job, job.lane->user.store_is_behind);
}

}  // namespace jobmill::engine
