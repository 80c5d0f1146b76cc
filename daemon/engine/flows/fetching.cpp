#include "flows/fetching.hpp"

#include "parts/holds.hpp"

namespace jobmill::engine {

void Fetching::plan() {
  if (parts_.is_shutting_down) return;
  for (Group& group : parts_.lanes.groups()) {
    for (Lane* lane : group.busy) plan_for(*lane);
  }
}

void Fetching::plan_for(Lane& lane) {
  if (!lane.suspects.empty()) {
    Job& suspect = lane.suspects.front();
    if (needs_cargo(suspect) && suspect.cargo() == nullptr) ask_for(suspect, lane.user.cargo);
  }
  while (!lane.unfetched.empty()) {
    Job& job = lane.unfetched.front();
    if (holder_of(parts_, job) != nullptr) return;  // it is about to be moved aside
    if (may_fetch(job)) {
      ask_for(job, lane.ahead);
      parts_.phases.transition(job, Phase::kQueued, &lane.fetching);
    } else if (!lane.fetched.empty() && JobQueue::is_ahead(job, lane.fetched.back())) {
      Job& outranked = lane.fetched.back();
      drop_cargo(outranked);
      parts_.phases.transition(outranked, Phase::kQueued, &lane.unfetched);
    } else {
      return;
    }
  }
}

// However full the memory is, each lane gets on by one job at a time. Only the large ones among
// those wait for each other.
bool Fetching::may_fetch(const Job& job) const {
  constexpr std::size_t kMostOverdraft = 32 * kMiB;
  const Lane& lane = *job.lane;
  const std::size_t bytes = cargo_bytes(job);
  if (parts_.turns.is_paused(lane.task)) {
    return bytes < kMiB && has_room_for_cargo(parts_.ledger, job);
  }
  if (has_room_for_cargo(parts_.ledger, job)) return true;
  if (lane.sent > 0 || lane.ahead.held().memory > 0) return false;
  const std::size_t most = parts_.ledger.free_memory() + kMostOverdraft;
  return bytes < kMiB || lane.user.cargo.held().memory <= most;
}

void Fetching::ask_for(Job& job, Account& tally) {
  expect_cargo(job);
  job.cargo()->tally.move_to(tally);
  job.cargo()->fetch_number = ++last_number_;
  wanted_.push_back(
      {job.serial, job.lane->user.id, last_number_, job.args_are_apart, job.options.kept().shared});
}

void Fetching::fetched(Fetch fetch) {
  Job* job = parts_.table.find(fetch.serial);
  const bool is_still_wanted =
      job != nullptr && job->cargo() != nullptr && job->cargo()->fetch_number == fetch.number;
  if (!is_still_wanted) return;
  invariant(job->phase == Phase::kQueued, "only a queued job expects cargo");
  if (fetch.failure) {
    outcomes_.fail(*job, std::move(*fetch.failure));
    return;
  }
  give_cargo(*job, std::move(fetch.args), std::move(fetch.prerequisites_json));
  invariant(has_cargo(*job), "a fetch brings all that the job needs");
  Lane& lane = *job->lane;
  if (job->queue == &lane.suspects) {
    job->cargo()->tally.move_to(lane.user.cargo);
  } else {
    waiting_.put_ahead(*job);
  }
}

}  // namespace jobmill::engine
