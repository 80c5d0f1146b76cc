#include "flows/stalls.hpp"

#include <algorithm>

#include "parts/holds.hpp"

namespace jobmill::engine {
namespace {

constexpr Duration kLongestBetweenReviews = std::chrono::seconds(1);

bool may_hold_up_others(const Job& job) {
  if (!has_stalled_client(job)) return false;
  return job.lane->task.policy.concurrency != SIZE_MAX || needs_share(job);
}

bool others_wait_for_share_of(const Attempt& attempt) {
  const auto is_scarce = [](const Share::Part& part) { return part.resource->is_scarce; };
  return attempt.share && std::ranges::any_of(attempt.share->parts(), is_scarce);
}

}  // namespace

void Stalls::note_blocked(const Job& job) {
  if (may_hold_up_others(job)) review_soon();
}

void Stalls::review_soon() {
  const Duration wait = std::min(parts_.limits.longest_block, kLongestBetweenReviews);
  next_review_ = std::min(next_review_, parts_.time.now + wait);
}

void Stalls::review() {
  if (parts_.time.now < next_review_) return;
  next_review_ = Instant::max();
  parts_.stations.for_each_sent_job([this](Job& job) {
    const Attempt& attempt = parts_.stations.attempt_of(job);
    if (!attempt.is_blocked() || attempt.stop != Stop::kNone || !may_hold_up_others(job)) return;
    const Task& task = job.lane->task;
    const bool is_overdue = attempt.blocked_for(parts_.time.now) >= parts_.limits.longest_block;
    const auto holds_up_others = [&] {
      if (others_wait_for_share_of(attempt)) return true;
      return !parts_.turns.is_paused(task) && others_wait_for_a_place(task);
    };
    if (is_overdue && holds_up_others()) {
      take_place_from(job);
    } else {
      note_blocked(job);
    }
  });
}

// The jobs that are to be kept back would not take a place, so they are moved aside to see the
// rest.
Job* Stalls::next_to_start(Lane& lane) {
  while (Job* first = lane.first()) {
    JobQueue* holder = holder_of(parts_, *first);
    if (holder == nullptr) return first;
    keep_back(parts_, *first, *holder);
  }
  for (auto& [key, line] : lane.lines.all()) {
    while (!line.waiting.empty()) {
      Job& first = line.waiting.front();
      JobQueue* holder = holder_of(parts_, first);
      if (holder == nullptr) return &first;
      keep_back(parts_, first, *holder);
    }
  }
  return lane.suspects.empty() ? nullptr : &lane.suspects.front();
}

bool Stalls::others_wait_for_a_place(const Task& task) {
  if (task.sent < task.policy.concurrency) return false;
  return std::ranges::any_of(task.lanes, [this](const auto& entry) {
    Lane& lane = *entry.second;
    return lane.route != Route::kRemote && next_to_start(lane) != nullptr;
  });
}

// A durable job needs no client, since its output is stored.
void Stalls::take_place_from(Job& job) {
  if (!job.is_durable()) {
    attempts_.stop(job, Stop::kStalled);
    return;
  }
  job.requester->client.on_refused(
      job, {Reason::kLeftBehind,
            "its output was not read while other jobs waited for its place; the job goes on, and "
            "`logs` has the rest"});
  job.requester->detach(job);
  attempts_.set_held(job, job.lane->user.store_is_behind);
}

}  // namespace jobmill::engine
