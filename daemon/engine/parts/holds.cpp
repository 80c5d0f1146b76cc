#include "parts/holds.hpp"

namespace jobmill::engine {
namespace {

bool leaves_results(const Job& job) {
  const bool is_followed = job.options->has_callbacks() || Dependencies::has_dependents(job);
  return is_followed && !Phases::is_consumer(job);
}

}  // namespace

JobQueue* holder_of(const Parts& parts, Job& job) {
  Lane& lane = *job.lane;
  if (must_await_restart(parts, job)) return &lane.until_restart;
  if (has_stalled_client(job)) return &job.requester->held;
  if (must_defer(parts, lane.user) && leaves_results(job)) return &lane.deferred;
  Key* key = job.key();
  return key != nullptr && key->holds_back(job, parts.time.now) ? &key->waiting : nullptr;
}

void keep_back(Parts& parts, Job& job, JobQueue& holder) {
  drop_cargo(job);
  job.lane->lines.withdraw_share(job);
  parts.phases.transition(job, Phase::kQueued, &holder);
}

// A remote job outlasts the daemon, and an attached one cannot wait for the next.
bool must_await_restart(const Parts& parts, Job& job) {
  if (!parts.awaits_restart || !job.is_durable()) return false;
  return job.lane->route != Route::kRemote && !JobView(job).reruns_freely();
}

// A consumer is never deferred and waits for no job, so this cannot deadlock.
bool must_defer(const Parts& parts, const User& user) {
  return user.consumers > 0 && parts.ledger.is_overdrawn(user.account, user.results);
}

}  // namespace jobmill::engine
