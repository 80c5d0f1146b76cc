// The scheduler's looks at what runs, and what it says of itself.
#include <algorithm>

#include "foreign/scheduler.hpp"

namespace jobmill::foreign {
namespace {

// An interpreter needs about this long to begin a job.
constexpr Duration kShortestInterval = std::chrono::microseconds(300);
constexpr Duration kBatchPatience = std::chrono::milliseconds(3);
constexpr Duration kFixedBatchPatience = std::chrono::milliseconds(150);
constexpr std::size_t kRandomLooks = 6;

bool can_be_looked_at(const Stint& stint) { return !stint.claim.is_light && !stint.is_excused; }

}  // namespace

void Scheduler::look_soon(Instant now) {
  next_look_ = std::min(next_look_, now + kShortestInterval);
}

std::optional<Impasse> Scheduler::look(Duration kill_grace, Instant now) {
  now_ = now;
  looked_at_ = now;
  Instant next = Instant::max();
  std::optional<Impasse> impasse = watch_stints(kill_grace, next);

  pool::Observation seen{.now = now,
                         .cores = books_.cores(),
                         .threads = pool::ceiling_of(settings_),  // they are made as jobs start
                         .busy = busy(),
                         .work_waited = !backlog_.empty(),
                         .completed = std::exchange(completed_, 0)};
  seen.has_claims = std::exchange(has_had_claims_, false) || !stints_.empty();
  if (supply_meter_.is_due(now)) {
    const pool::Supply supply = supply_meter_.count(now);
    admission_.set_supply(supply_meter_.cores(), supply);
  }
  if (!is_classic()) {
    sample(seen);
    review(seen);
    admission_.observe(backlog_, crew(), seen);
  }
  note_lack_of_places();
  memory_ = pool::decide(settings_, seen, memory_).memory;
  if (memory_.interval > Duration::zero()) {
    next = std::min(next, now + std::max(memory_.interval, kShortestInterval));
  }

  const Staff::Bounds bounds{books_.cores(), admission_.memory_allowance(),
                             admission_.unclaimed_memory()};
  next_look_ = std::min(next, staff_.review(settings_, bounds, now));
  is_held_ = !is_classic() && admission_.holds_work(backlog_, crew(), now);
  const bool waits_at_ceiling = std::ranges::any_of(
      backlog_.lines(),
      [this](const pool::Line* line) { return is_at_ceiling(demand_of(*line).way, 0); });
  is_stalled_ = standstill_.review(seen, waits_at_ceiling) && !is_classic();
  return impasse;
}

// Recalls slow batches, and sees to timeouts. Lowers `next` to when it should do so again.
std::optional<Impasse> Scheduler::watch_stints(Duration kill_grace, Instant& next) {
  std::optional<Impasse> impasse;
  for (const auto& owned : stints_) {
    Stint& stint = *owned;
    const Duration patience =
        settings_.batch == 0 ? kBatchPatience + 2 * stint.expected : kFixedBatchPatience;
    const bool is_slow = stint.sending != 0 && now_ - stint.sent_at >= patience;
    if (is_slow && stint.claim.is_light && !stint.is_excused) books_.distrust(stint.claim, now_);
    if (stint.jobs.size() > 1 && !stint.is_recalled) {
      stint.is_recalled = is_slow;
      if (is_slow) stint.home->tell("recall", stint.thread);
      const Instant due = stint.sending != 0 ? stint.sent_at + patience : now_;
      next = std::min(next, std::max(due, now_ + pool::kWatchInterval));
    }
    const bool has_deadline = stint.shortest_timeout != Duration::max() || stint.has_cancelled_job;
    const bool is_alone = stint.home->count() == 1 && stint.unfinished <= 1;
    if (!has_deadline || is_alone) continue;
    next = std::min(next, now_ + pool::kAttentiveInterval);
    if (auto found = lookout_.watch(stint, kill_grace, now_)) impasse = std::move(found);
  }
  return impasse;
}

// A few in rotation first and then, if they may hold work back, those that claim a whole core.
std::vector<Stint*> Scheduler::choose_looks() {
  constexpr std::size_t kStride = 7919;  // a prime, as neighbours tend to sleep and wake together
  std::vector<Stint*> chosen;
  const std::size_t most = kRandomLooks + (admission_.is_full() ? 2 * books_.cores() : 0);
  std::size_t position = next_sampled_;
  for (std::size_t left = stints_.size(); left > 0 && chosen.size() < most; --left) {
    Stint& stint = *stints_[position++ * kStride % stints_.size()];
    if (!can_be_looked_at(stint)) continue;
    const bool is_random = chosen.size() < kRandomLooks;
    if (is_random) next_sampled_ = position % stints_.size();
    if (is_random || stint.claim.load >= pool::kWholeCore) chosen.push_back(&stint);
  }
  return chosen;
}

void Scheduler::sample(pool::Observation& seen) {
  const std::vector<Stint*> chosen = choose_looks();
  const auto sights = lookout_.look_at(chosen, now_);
  for (std::size_t index = 0; index < chosen.size(); ++index) {
    if (!sights[index]) continue;
    const pool::Sight& sight = *sights[index];
    Stint& stint = *chosen[index];
    if (index < kRandomLooks) {
      books_.learn_from_sample(stint.claim.line->kind, sight.activity);
      ++seen.sampled;
      seen.blocked += pool::is_runnable(sight.activity) ? 0 : 1;
    }
    stint.home->load -= stint.claim.load;
    seen.core_freed |= books_.correct(stint.claim, sight, now_);
    stint.home->load += stint.claim.load;
    stint.for_each_job([&stint](const Job& job) {
      if (job.has_timeout()) job.slot->waits.seen_waiting = stint.claim.waiting;
    });
  }
}

void Scheduler::review(const pool::Observation& seen) {
  std::vector<pool::Claim*> claims;
  claims.reserve(stints_.size());
  for (const auto& stint : stints_) {
    if (can_be_looked_at(*stint)) claims.push_back(&stint->claim);
  }
  const double runnable_share =
      seen.sampled > 0 ? 1.0 * (seen.sampled - seen.blocked) / seen.sampled : 0;
  const pool::Reading reading{.used = {static_cast<std::int64_t>(staff_.memory())},
                              .workers = staff_.threads(),
                              .runnable = runnable_share * static_cast<double>(claims.size())};
  admission_.review(claims, backlog_, reading, now_);
  if (busy() == stints_.size()) backlog_.forget_idle_lines();  // excused claims point to lines too
}

// Tells the staff of jobs that wait for nothing but a process.
void Scheduler::note_lack_of_places() {
  // It lets through only those jobs, so that the rule says whether the machine has room for one.
  struct Lacking final : pool::Places {
    explicit Lacking(Scheduler& owner) : scheduler(owner) {}
    pool::Verdict judge(const pool::Line& line, bool is_newcomer) override {
      return {scheduler.judge(line, is_newcomer).holdup == pool::Holdup::kGrowing ? 1U : 0U};
    }
    Scheduler& scheduler;
  } lacking(*this);

  if (is_classic()) {
    for (const pool::Line* line : backlog_.lines()) {
      if (lacking.judge(*line, false).count > 0) staff_.note_unplaced(demand_of(*line).way);
    }
    return;
  }
  pool::Crew only_lacking = crew();
  only_lacking.places = &lacking;
  const pool::Opening opening = admission_.find_opening(backlog_, only_lacking, now_);
  if (opening.count > 0) staff_.note_unplaced(demand_of(*opening.line).way);
}

pool::Report Scheduler::report(Instant now) {
  std::vector<Stint*> at_work;
  for (const auto& stint : stints_) {
    if (!stint->is_excused) at_work.push_back(stint.get());
  }
  pool::Report report{.idle = staff_.idle_threads(), .cores = books_.cores()};
  for (const auto& sight : lookout_.look_at(at_work, now)) {
    if (!sight || pool::is_runnable(sight->activity)) ++report.running;
  }
  report.blocked = stints_.size() - report.running;
  report.threads = stints_.size() + report.idle;
  const std::uint32_t for_loops = pool::ceiling_of(settings_) - thread_ceiling_;
  report.ceiling = on_loops_ > on_threads_ && for_loops > 0 ? for_loops : thread_ceiling_;
  staff_.last_change().copy(report.last_change.data(), report.last_change.size() - 1);
  if (is_stalled_) report.stalled_for = now - standstill_.since();
  return report;
}

std::vector<pool::KindReport> Scheduler::report_kinds(Instant now) {
  // A process is lacking because the machine has no room for one, so that is the reason to give.
  struct WithAnyProcess final : pool::Places {
    explicit WithAnyProcess(Scheduler& owner) : scheduler(owner) {}
    pool::Verdict judge(const pool::Line& line, bool is_newcomer) override {
      const pool::Verdict verdict = scheduler.judge(line, is_newcomer);
      return verdict.holdup == pool::Holdup::kGrowing ? pool::Verdict{1} : verdict;
    }
    Scheduler& scheduler;
  } places(*this);

  now_ = now;
  pool::Crew supposed = crew();
  supposed.places = &places;
  return admission_.report(backlog_, supposed, is_classic(), now);
}

}  // namespace jobmill::foreign
