#include "cluster/spent_claims.hpp"

namespace jobmill::cluster {

// What is left out here, or by a restart, goes with the stream's own limits.
void SpentClaims::add(std::string attempt, std::string job_subject, Instant now) {
  constexpr std::size_t kMostWaiting = 200'000;
  if (known_.size() >= kMostWaiting || !known_.insert(attempt).second) return;
  const Instant due = now + 2 * streams_.settings().ack_wait;
  waiting_.push_back({std::move(attempt), std::move(job_subject), due});
}

void SpentClaims::remove_due(Instant now) {
  constexpr std::size_t kMostAtOnce = 16;
  now_ = now;
  while (!waiting_.empty() && waiting_.front().due <= now && removing_ < kMostAtOnce &&
         streams_.ready()) {
    ++removing_;
    remove(waiting_.front());
    waiting_.pop_front();
  }
}

void SpentClaims::remove(const Claim& claim) {
  streams_.look_for_job(claim.job_subject, [this, claim](std::optional<bool> is_there) {
    if (is_there != false) {
      finish(claim, false);
      return;
    }
    streams_.remove_claim(claim.attempt, [this, claim](const Answer& answer) {
      finish(claim, answer.error.empty());
    });
  });
}

void SpentClaims::finish(const Claim& claim, bool is_removed) {
  --removing_;
  known_.erase(claim.attempt);
  if (!is_removed) add(claim.attempt, claim.job_subject, now_);
  remove_due(now_);
}

}  // namespace jobmill::cluster
