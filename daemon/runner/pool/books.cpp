#include "pool/books.hpp"

#include <algorithm>
#include <map>

#include "base/invariant.hpp"
#include "base/units.hpp"

namespace jobmill::pool {
namespace {

constexpr Duration kHogAge = std::chrono::milliseconds(10);

// The monitor may be this late, and the starts that a rhythm allowed meanwhile are made up for.
constexpr Duration kPaceSlack = std::chrono::milliseconds(25);

// Brief jobs keep their turn at a core for this long, since handing it to another runner takes
// time.
constexpr Duration kSlice = std::chrono::milliseconds(4);

constexpr std::int64_t kMemoryWorthTurn = kMiB;

// So that a line that is fed piece by piece still counts as waiting.
constexpr Duration kGapInBacklog = std::chrono::milliseconds(10);

bool has_settled(const Claim& claim, const Profile& profile, Instant now) {
  constexpr Duration kLongestToSettle = std::chrono::milliseconds(100);
  if (profile.delegates() && !claim.family) return false;
  const Duration age = now - claim.since;
  if (claim.asleep > Duration::zero() || age >= kLongestToSettle) return true;
  return profile.is_known() && age >= profile.wall_time() / 2;
}

bool is_overdue(const Claim& claim, const Profile& profile, Instant now) {
  return now - claim.since > 2 * profile.wall_time() + std::chrono::seconds(1);
}

// A process's memory cannot be told apart by job. But a thread takes it through page faults.
double weight_for(Stock stock, const Kind& kind) {
  return kind.heavy_claims * (stock == kMemory ? kind.faults + 1 : 1);
}

// So a kind that makes no faults is not blamed for a cache that something else fills.
double most_memory_of(const Kind& kind, bool works_through_others) {
  constexpr double kHugePage = 2 * kMiB;
  return works_through_others ? kPlenty : kind.heavy_claims * kind.faults * kHugePage;
}

void note_demand(Kind& kind, Instant now) {
  const Duration idle_for = now - std::max(kind.last_end, kind.waited_at);
  if (kind.heavy_claims == 0 && idle_for >= kGapInBacklog) kind.throttle.begin_burst(now, idle_for);
}

void note_family(Claim& claim, const Amounts& held) {
  claim.family = held;
  for (const Stock stock : kStocks) {
    claim.most_of_family[stock] = std::max(claim.most_of_family[stock], held[stock]);
  }
}

Appetite::Bounds most_held_by(const Claim& claim, const Ending& ending) {
  constexpr std::int64_t kPage = 4 * kKiB;
  if (claim.family) return {claim.most_of_family[kMemory], claim.most_of_family[kProcesses]};
  if (!ending.usage || ending.has_delegated) return {};
  return {ending.usage->faults * kPage};
}

}  // namespace

void Books::add_kinds_up_to(std::uint32_t number) {
  while (kinds_.size() <= number) kinds_.push_back(std::make_unique<Kind>());
}

Standing Books::standing_of(std::uint32_t seat) const {
  const Seat& user = seats_[seat];
  return {user.last_turn_at_machine, user.computing.size(), user.computing.top()};
}

Load Books::predict(const Work& work) {
  const Kind& known = kind(work.kind);
  if (const Load declared = work.needs().cores) return std::min(declared, cores_ * kWholeCore);
  return known.rhythm.is_known() ? known.rhythm.load(cores_) : known.profile.load();
}

Amounts Books::predict_amounts(const Work& work) {
  if (work.is_resumed) return {};
  const Appetite& appetite = kind(work.kind).appetite;
  const std::int64_t declared = work.needs().memory;
  return {declared != 0 ? declared : appetite.each(kMemory),
          appetite.each(kProcesses) + 1,  // with its worker
          appetite.each(kDescriptors)};
}

Claim Books::open(Line& line, const Work& work, Ground ground, Instant now) {
  Kind& known = kind(line.kind);
  Claim claim{.line = &line, .seat = work.seat, .priority = work.priority, .since = now};
  seats_[work.seat].last_turn = now;
  claim.load = predict(work);
  claim.seen_at = now;
  const Needs needs = work.needs();
  claim.is_light = known.is_light() && needs.empty();
  if (!claim.is_light) {
    activate(line.kind, now);
    claim.ground = ground;
    claim.is_early = known.throttle.note_start();
    claim.declared_load = needs.cores != 0 ? claim.load : 0;
    claim.declared_memory = needs.memory;
    claim.has_rhythm = known.rhythm.is_known() && needs.cores == 0;
    claim.is_hog = claim.has_rhythm || (claim.load >= kWholeCore && known.profile.computes_long());
    if (claim.has_rhythm) {
      if (known.claims < cores_) known.next_start = std::min(known.next_start, now);
      known.next_start =
          std::max(known.next_start, now - kPaceSlack) + known.rhythm.between_starts(cores_);
    }
    const bool takes_memory = predict_amounts(work)[kMemory] >= kMemoryWorthTurn;
    if (claim.load >= kWholeCore || claim.has_rhythm || takes_memory) {
      seats_[work.seat].last_turn_at_machine = now;
      row_.standings[work.seat].store(standing_of(work.seat));
    }
    const bool is_brief = known.profile.is_known() && known.profile.wall_time() < kSlice;
    if (is_brief && now >= line.slice_end) line.slice_end = now + kSlice;
    line.last_start = now;
  }
  add(claim);
  return claim;
}

void Books::close(const Claim& claim, const Ending& ending) {
  Kind& known = kind(claim.line->kind);
  Profile& profile = known.profile;
  const Duration each = ending.length / ending.pieces;
  if (ending.is_void) {
    if (!claim.is_light) known.throttle.note_void(claim.since, claim.is_early);
    remove(claim);
    return;
  }
  if (ending.has_delegated) profile.learn_delegation();
  if (!claim.is_light) {
    known.last_end = ending.now;
    known.throttle.note_end(claim.since, each, ending.has_failed, claim.is_early);
    known.appetite.fade(known.heavy_claims, most_held_by(claim, ending));
    if (ending.usage) learn_whole_job(known, claim, ending);
  }
  profile.learn_wall_time(each, ending.pieces);
  remove(claim);
}

void Books::learn_whole_job(Kind& kind, const Claim& claim, const Ending& ending) {
  const Duration each = ending.length / ending.pieces;
  Duration cpu = ending.usage->cpu / ending.pieces;
  if (kind.profile.works_by_proxy()) cpu = std::max(cpu, claim.computing);
  // If it never slept, it spent the rest of the time waiting for a core.
  const Duration wall = ending.usage->has_slept ? each : cpu;
  kind.profile.learn_cpu_time(cpu, wall);
  const bool is_exact = ending.usage->waited && !kind.profile.works_by_proxy();
  kind.rhythm.learn(cpu, is_exact ? wall - cpu - *ending.usage->waited : claim.asleep);
  kind.faults += (static_cast<double>(ending.usage->faults) - kind.faults) / 8;
  const double share = std::min(to_seconds(cpu) / to_seconds(std::max(wall, Duration(1))), 1.0);
  kind.cores = kind.profile.is_known() ? (3 * kind.cores + share) / 4 : share;
}

void Books::distrust(Claim& claim, Instant now) {
  activate(claim.line->kind, now);
  amend(claim, [](Claim& heavy) { heavy.is_light = false; });
}

bool Books::correct(Claim& claim, const Sight& sight, Instant now) {
  Kind& known = kind(claim.line->kind);
  Profile& profile = known.profile;
  const bool runnable = is_runnable(sight.activity);
  if (sight.has_delegate) profile.learn_delegation();
  if (sight.family) note_family(claim, *sight.family);
  if (sight.faults) known.faults = std::max(known.faults, static_cast<double>(*sight.faults));

  const Duration unseen = now - std::exchange(claim.seen_at, now);
  if (runnable) {
    const Duration on_core = from_seconds(to_seconds(unseen) * share_of_core_);
    claim.computing += on_core;
    claim.waiting += unseen - on_core;
  } else {
    claim.asleep += unseen;
  }
  const bool confirmed = std::exchange(claim.was_runnable, runnable) == runnable;
  const bool held_core = claim.load >= kWholeCore;

  remove(claim);
  if (claim.has_rhythm && known.rhythm.is_broken_by(claim.computing, claim.asleep)) {
    claim.has_rhythm = false;
    known.rhythm.doubt();
  }
  if (claim.has_rhythm || claim.declared_load >= kWholeCore) {
    claim.is_hog |= now - claim.since >= kHogAge;
  } else if (runnable) {
    claim.load = confirmed ? profile.load_when_runnable(now - claim.since)
                           : std::max(claim.load, profile.load());
    claim.is_hog |= confirmed && now - claim.since >= kHogAge;
  } else if (confirmed || !profile.works_by_proxy()) {
    claim.load = claim.declared_load;
    claim.is_hog = false;
    claim.ground = Ground::kBudget;
  }
  if (claim.is_hog && claim.ground == Ground::kShort) claim.ground = Ground::kTrial;
  add(claim);
  return held_core && !runnable && claim.declared_load < kWholeCore;
}

void Books::learn_from_sample(std::uint32_t kind_number, Activity activity) {
  Kind& known = kind(kind_number);
  known.profile.learn_state(is_runnable(activity), activity == Activity::kHelped, known.claims);
  if (activity == Activity::kBlocked) known.profile.learn_sleep();
  known.seen_blocked += is_runnable(activity) ? 0 : 1;
  known.seen_locked += activity == Activity::kLocked ? 1 : 0;
}

void Books::review(std::span<Claim* const> claims, const Backlog& backlog, const Reading& reading,
                   double runnable_in_all, Instant now) {
  use_.runnable = static_cast<Load>(reading.runnable * kWholeCore);
  share_of_core_ = cores_ / std::max<double>(runnable_in_all, cores_);
  for (const Line* line : backlog.lines()) {
    note_demand(kind(line->kind), now);
    kind(line->kind).waited_at = now;
  }
  take_census(claims, reading.used, now);
  use_.used[kProcesses] += reading.workers;

  for (const std::uint32_t number : active_kinds_) {
    Kind& known = kind(number);
    if (known.profile.runnable_share() > 0.5) known.profile.learn_breadth(reading.breadth);
    const bool work_waits = now - known.waited_at < kGapInBacklog;
    known.throttle.review({.now = now,
                           .busy = known.claims,
                           .work_waits = work_waits,
                           .blocked_share = 1 - known.profile.runnable_share(),
                           .blocked = std::exchange(known.seen_blocked, 0),
                           .locked = std::exchange(known.seen_locked, 0),
                           .narrowest_for_locks = cores_ + 2});
    known.is_active = known.heavy_claims > 0 || work_waits;
  }
  std::erase_if(active_kinds_, [this](std::uint32_t number) { return !kind(number).is_active; });
}

void Books::activate(std::uint32_t number, Instant now) {
  Kind& known = kind(number);
  note_demand(known, now);
  if (!known.is_active) active_kinds_.push_back(number);
  known.is_active = true;
}

// What the process has gained since it last ran no heavy job.
Amounts Books::grown_by_jobs(const Amounts& used, Instant now) {
  constexpr Duration kFresh = std::chrono::milliseconds(100);
  const bool was_idle_long_ago = seen_idle_at_ && now - *seen_idle_at_ > kFresh;
  if (heavy_claims_ == 0 || was_idle_long_ago) used_without_jobs_ = used;
  seen_idle_at_ = heavy_claims_ == 0 ? std::optional(now) : std::nullopt;
  Amounts grown{};
  for (const Stock stock : kStocks) {
    used_without_jobs_[stock] = std::min(used_without_jobs_[stock], used[stock]);
    grown[stock] = used[stock] - used_without_jobs_[stock];
  }
  return grown;
}

void Books::take_census(std::span<Claim* const> claims, const Amounts& used, Instant now) {
  std::map<std::uint32_t, Appetite::Census> censuses;
  use_.used = used;
  for (const Claim* claim : claims) {
    const Profile& profile = kind(claim->line->kind).profile;
    Appetite::Census& census = censuses[claim->line->kind];
    ++census.jobs;
    census.settled += has_settled(*claim, profile, now) ? 1 : 0;
    census.declared += claim->declared_memory != 0 ? 1 : 0;
    census.overdue += is_overdue(*claim, profile, now) ? 1 : 0;
    if (!claim->family) continue;
    for (const Stock stock : kStocks) {
      census.held[stock] += (*claim->family)[stock];
      use_.used[stock] += (*claim->family)[stock];
    }
  }

  const Amounts grown = grown_by_jobs(used, now);
  for (const Stock stock : kStocks) {
    double weights = 0;
    for (const auto& [number, census] : censuses) weights += weight_for(stock, kind(number));
    for (auto& [number, census] : censuses) {
      const Kind& known = kind(number);
      double part = static_cast<double>(grown[stock]) * weight_for(stock, known) / weights;
      if (stock == kMemory) part = std::min(part, most_memory_of(known, grown[kProcesses] > 0));
      census.held[stock] += static_cast<std::int64_t>(part);
    }
  }

  use_.held = {};
  for (const std::uint32_t number : active_kinds_) {
    Kind& known = kind(number);
    known.appetite.learn(censuses[number]);
    update_promise(known);
    for (const Stock stock : kStocks) use_.held[stock] += known.appetite.held()[stock];
  }
}

void Books::count(const Claim& claim, int change) {
  Kind& known = kind(claim.line->kind);
  Seat& seat = seats_[claim.seat];
  invariant(change > 0 || known.claims > 0, "only a claim that is in the books is taken out");
  known.claims += change;
  seat.claims += change;
  claim.line->running.count(claim.priority, change);
  if (claim.is_light) {
    light_claims_ += change;
    return;
  }

  heavy_claims_ += change;
  known.heavy_claims += change;
  if (claim.declared_memory != 0) known.declaring_claims += change;
  known.declared_memory += change * claim.declared_memory;
  update_promise(known);
  if (claim.is_lacking) lacking_ += change;
  if (claim.is_hog) known.hogs += change;
  if (claim.is_hog) use_.hogs += change;
  if (claim.ground == Ground::kTrial) use_.trial_passers += change;

  const Load load = change > 0 ? claim.load : -claim.load;
  claim.line->load += load;
  if (claim.ground == Ground::kShort) {
    use_.short_passers += change;  // outside the budget, or long work would never get it back
  } else {
    use_.load += load;
  }
  if (claim.load >= kWholeCore || claim.has_rhythm) {
    seat.computing.count(claim.priority, change);
    row_.standings[claim.seat].store(standing_of(claim.seat));
  }
}

void Books::update_promise(Kind& kind) {
  for (const Stock stock : kStocks) {
    const bool is_memory = stock == kMemory;
    const std::uint32_t jobs = kind.heavy_claims - (is_memory ? kind.declaring_claims : 0);
    const std::int64_t promised =
        kind.appetite.yet_to_take(stock, jobs, is_memory ? kind.declared_memory : 0);
    use_.promised[stock] += promised - kind.promised[stock];
    kind.promised[stock] = promised;
  }
}

}  // namespace jobmill::pool
