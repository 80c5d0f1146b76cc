#include "pool/throttle.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace jobmill::pool {
namespace {

constexpr std::uint32_t kFewestInCrowd = 16;
constexpr std::uint64_t kFewestToJudge = 16;
constexpr Duration kShortestWindow = std::chrono::milliseconds(20);
constexpr Duration kBriefestLull = std::chrono::milliseconds(4);

// A lock is handed on at once, but a job that retries sleeps in between: SQLite for up to 100 ms.
constexpr Duration kStallOfLock = std::chrono::milliseconds(15);
constexpr Duration kStallOfRetries = std::chrono::milliseconds(150);

// While such jobs sleep, what they wait for lies idle. So after the width is lowered, one new job
// at a time goes on beside them. It could starve them, and may do so only for this long.
constexpr Duration kOverlap = std::chrono::milliseconds(1500);

// A narrowing that proves wrong costs a few jobs' time. So it is tried at once for jobs that take
// many times as long as they need, and for less only after the work of many, and if it lasts.
constexpr double kPlainSlowness = 8;
constexpr double kLeastSlowness = 2.5;
constexpr double kJobLengthsToAffordTrial = 50;
constexpr double kPlainFailureShare = 0.25;

// A job this brief has waited for nothing, and so says nothing of what the others wait for.
constexpr Duration kTooBriefToTell = std::chrono::microseconds(25);

// A rate that is low for less than this proves nothing: a database may just have synced.
constexpr Duration kHiccup = std::chrono::milliseconds(60);

constexpr double kRateThatHolds = 0.85;
constexpr double kFallenRate = 0.7;

std::uint32_t width_with_margin(double jobs) {
  constexpr double kMargin = 1.25;
  return static_cast<std::uint32_t>(std::clamp(std::round(jobs * kMargin), 1.0, 1e9));
}

}  // namespace

void Throttle::begin_burst(Instant now, Duration idle_for) {
  constexpr Duration kMemory = std::chrono::seconds(1);
  lengths_.begin_burst();
  in_demand_since_ = now;
  if (idle_for < kMemory || !narrowing_) return;
  narrowing_.reset();
  convoy_.reset();
}

bool Throttle::note_start() {
  ++started_since_lowered_;
  return lengths_.note_start();
}

void Throttle::note_end(Instant started, Duration length, bool has_failed, bool was_early) {
  last_ending_ = started + length;
  unreviewed_ += {1, has_failed ? 1U : 0U};
  lengths_.note_end(length, has_failed, was_early);
  note_void(started, false);
}

void Throttle::note_void(Instant started, bool was_early) {
  if (was_early) lengths_.undo_start();
  if (started >= lowered_at_ && started_since_lowered_ > 0) --started_since_lowered_;
}

std::uint32_t Throttle::width() const {
  if (convoy_) return convoy_->width();
  return narrowing_ ? narrowing_->width : UINT32_MAX;
}

std::uint32_t Throttle::limit(std::uint32_t busy, Instant now) const {
  const bool overlaps = narrowing_ && started_since_lowered_ == 0 && now < lowered_at_ + kOverlap;
  return std::max(paused_at_.value_or(width()), overlaps ? busy + 1 : 0);
}

void Throttle::review(const Moment& moment) {
  const std::uint32_t width_before = width();
  const Endings endings = std::exchange(unreviewed_, {});
  paused_at_.reset();
  if (!narrowing_) follow_locks(moment);
  if (!moment.work_waits) {
    if (convoy_) convoy_->idle(moment.now);
    if (!convoy_) narrowing_.reset();
    if (narrowing_) narrowing_->stall_watch.restart(moment.now);
  }
  if (!moment.work_waits && (convoy_ || moment.busy < kFewestInCrowd)) {
    in_demand_since_ = moment.now;
    window_.reset();
    return;
  }

  // The jobs that have just widened it have had no time to end, so they would all look slow.
  if (window_ && !narrowing_ && window_->length() >= kShortestWindow) {
    if (moment.busy > 2 * window_->mean_busy()) window_.reset();
  }
  if (window_) {
    window_->endings += endings;
    window_->job_seconds += moment.busy * to_seconds(moment.now - window_->end);
    window_->end = moment.now;
  } else if (endings.all > 0) {
    window_ = {moment.now, moment.now};
  }
  if (convoy_) convoy_->advance(moment.now, moment.busy, endings);
  if (!narrowing_) {
    if (window_ && !convoy_) consider_narrowing(moment);
  } else if (narrowing_->stall_watch.finds_stall(moment.now, endings)) {
    give_up_narrowing(moment.now);
  } else if (window_ && convoy_) {
    check_narrow_rate(moment);
  } else if (window_) {
    judge_trial(moment);
  }
  if (width() < width_before) {
    lowered_at_ = moment.now;
    started_since_lowered_ = 0;
  }
}

void Throttle::follow_locks(const Moment& moment) {
  if (moment.blocked > 0) {
    locked_share_ += (1.0 * moment.locked / moment.blocked - locked_share_) / 2;
  }
  if (!moment.work_waits) locked_share_ = 0;
  if (convoy_ && locked_share_ < 0.1) {
    convoy_.reset();
    window_.reset();
  } else if (!convoy_ && locked_share_ >= 0.5) {
    convoy_.emplace(moment.now, moment.busy + 1, moment.narrowest_for_locks, kStallOfLock);
  }
}

bool Throttle::may_narrow(const Moment& moment) const {
  return moment.now >= next_narrowing_ && moment.blocked_share > 0.5 &&
         moment.busy >= kFewestInCrowd;
}

// It is too soon to judge. But a crowd forms in milliseconds, and takes far longer to get rid of.
bool Throttle::looks_crowded(const Moment& moment) const {
  if (!may_narrow(moment) || window_->endings.all == 0) return false;
  const Duration length = lengths_.usual();
  const bool keeps_ending = moment.now - last_ending_ <= std::max(4 * length, kBriefestLull);
  // Jobs that started together end together, so less than one job's time gives no rate.
  if (length < kTooBriefToTell || !keeps_ending || window_->length() < length) return false;
  return moment.busy >= kPlainSlowness * window_->success_rate() * to_seconds(length);
}

void Throttle::consider_narrowing(const Moment& moment) {
  const std::optional<Duration> unhindered = lengths_.unhindered(window_->length());
  if (!unhindered || window_->endings.all < kFewestToJudge || window_->length() < kShortestWindow) {
    if (looks_crowded(moment)) paused_at_ = moment.busy;
    return;
  }
  const Window seen = *window_;
  // A wait for a core is no sign of a queue elsewhere, and the claims see to it.
  const double times_blocked = seen.job_length() * moment.blocked_share / to_seconds(*unhindered);
  const bool stays_slow = was_slow_ && times_blocked >= kLeastSlowness;
  if (seen.endings.all >= 2UL * moment.busy) {
    window_ = {moment.now, moment.now};
    was_slow_ = times_blocked >= kLeastSlowness;
  }
  if (!may_narrow(moment) || *unhindered < kTooBriefToTell) return;

  const bool can_afford_doubt =
      to_seconds(moment.now - in_demand_since_) >= kJobLengthsToAffordTrial * seen.job_length();
  const bool is_slow = times_blocked >= kPlainSlowness || (can_afford_doubt && stays_slow);
  const bool fails =
      !lengths_.early_job_failed() && seen.endings.failure_share() >= kPlainFailureShare;
  const std::uint32_t width = width_with_margin(seen.success_rate() * to_seconds(*unhindered));
  if (!(is_slow || fails) || width > moment.busy / 2) return;
  was_slow_ = false;
  narrowing_ = {.began = moment.now,
                .width = width,
                .width_before = moment.busy,
                .rate_before = seen.success_rate(),
                .unhindered = *unhindered,
                .stall_watch = {moment.now, kStallOfRetries}};
  window_.reset();
}

// The rate is judged once the crowd has gone, since until then it is partly the crowd's.
void Throttle::judge_trial(const Moment& moment) {
  const bool has_stragglers =
      moment.busy > started_since_lowered_ && moment.now < lowered_at_ + 2 * kOverlap;
  if (moment.busy > narrowing_->width || has_stragglers) {
    window_.reset();
    return;
  }
  if (!makes_a_round(window_->endings, window_->length(), narrowing_->width)) return;
  const double kept = window_->success_rate() / narrowing_->rate_before;
  if (kept < kRateThatHolds && window_->length() < kHiccup) return;
  const bool is_slow = slowness() >= kPlainSlowness;
  const bool was_slow = std::exchange(narrowing_->was_slow, is_slow);
  window_.reset();
  if (is_slow && was_slow) {
    give_up_narrowing(moment.now);  // so it was not the crowd that slowed them
  } else if (kept < kRateThatHolds) {
    const std::uint32_t width = narrowing_->width;
    narrowing_->width = std::max(width_with_margin(width / kept), width + 1);
    if (narrowing_->width > narrowing_->width_before / 2) give_up_narrowing(moment.now);
  } else if (!is_slow) {
    convoy_.emplace(moment.now, narrowing_->width, 1, kStallOfRetries);
  }
}

double Throttle::slowness() const {
  return window_->job_length() / to_seconds(narrowing_->unhindered);
}

// A rate that falls while jobs stay as quick is the machine's doing. One that falls because they
// are slow again shows that they are of another sort, or that a few were always slow.
void Throttle::check_narrow_rate(const Moment& moment) {
  constexpr Duration kLongEnough = std::chrono::milliseconds(250);
  if (window_->length() < kLongEnough || window_->endings.all < 4UL * width()) return;
  const bool has_fallen = window_->success_rate() < kFallenRate * narrowing_->rate_before;
  const bool is_slow = slowness() >= (has_fallen ? kLeastSlowness : kPlainSlowness);
  window_ = {moment.now, moment.now};
  if (is_slow) give_up_narrowing(moment.now);
}

// The next try waits long enough that wrong ones take a small part of the time.
void Throttle::give_up_narrowing(Instant now) {
  constexpr int kTimesTheLoss = 20;
  const Duration lost = convoy_ ? kStallOfRetries : now - narrowing_->began;
  next_narrowing_ = now + kTimesTheLoss * lost;
  narrowing_.reset();
  convoy_.reset();
  window_.reset();
}

}  // namespace jobmill::pool
