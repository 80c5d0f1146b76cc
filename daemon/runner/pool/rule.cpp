#include "pool/rule.hpp"

#include <algorithm>

#include "base/units.hpp"

namespace jobmill::pool {
namespace {

constexpr std::array kHoldupFor{Holdup::kMemory, Holdup::kProcesses, Holdup::kDescriptors};

// Work that mostly sleeps gets this much whatever else runs, since it would gain little by a turn.
constexpr Load kLoadForAnyLine = kWholeCore / 8;

std::size_t how_many(Load room, Load each) {
  each = std::max<Load>(each, 1);
  return (room + each - 1) / each;
}

// Such a job may dip into the reserve, so that large jobs do not shut out small ones.
bool is_small(const Candidate& job, const Room& room, Stock stock) {
  constexpr Amounts kNextToNothing{128 * kKiB, 0, 0};
  if (job.amounts[stock] <= kNextToNothing[stock]) return true;
  return job.is_newcomer && job.amounts[stock] <= room.reserve[stock] / 4;
}

std::int64_t free_for(const Candidate& job, const Room& room, Stock stock) {
  const bool has_more = stock == kMemory && job.has_declared_memory;
  return room.allowance[stock] + (has_more ? room.more_for_needs : 0) - room.use.used[stock];
}

// With all other jobs gone.
std::int64_t most_ever_free(const Candidate& job, const Room& room, Stock stock) {
  return free_for(job, room, stock) + room.use.held[stock];
}

// What was learnt may be wrong, so a job that can never fit still runs once it has the stock to
// itself.
bool may_run_alone(const Candidate& job, const Room& room, Stock stock) {
  if (job.amounts[stock] <= most_ever_free(job, room, stock) || room.may_get_back) return false;
  if (job.running_of_kind > 0 && is_small(job, room, stock)) return false;
  return room.use.held[stock] + room.use.promised[stock] <= room.reserve[stock] / 2;
}

std::size_t how_many_fit(const Candidate& job, const Room& room, Stock stock) {
  const std::int64_t each = job.amounts[stock];
  if (each == 0 && job.is_newcomer) return SIZE_MAX;
  const std::int64_t free = free_for(job, room, stock);
  const std::int64_t unclaimed = free - room.use.promised[stock] - room.amounts_ahead[stock];
  if (unclaimed > 0 && unclaimed >= each) return unclaimed / std::max<std::int64_t>(each, 1);
  if (is_small(job, room, stock) && free + room.reserve[stock] / 2 >= each) return 1;
  return may_run_alone(job, room, stock) ? 1 : 0;
}

// As others end, those that passed move into the budget.
std::uint64_t on_trial_above_budget(const Room& room) {
  const Load excess = room.use.load - std::min(room.use.load, room.cores * kWholeCore);
  return std::min(room.use.trial_passers, (excess + kWholeCore / 2) / kWholeCore);
}

bool may_pass_as_short(const Candidate& job, const Room& room) {
  if (job.length != Candidate::Length::kShort || job.hogs_of_kind > 0) return false;
  const std::uint64_t spare = spare_cores(room.cores);
  if (on_trial_above_budget(room) >= 3 * spare) return false;  // too many have proved long
  if (job.is_alone && job.is_newcomer) return room.use.short_passers < 2 * spare;
  return room.use.hogs > 0 && room.use.short_passers + room.short_ahead < spare;
}

// How many may be on trial above the budget when this one asks. Any of them may stay for long, so
// the last places are kept for those with the best case.
std::uint32_t places_on_trial(const Candidate& job, const Room& room) {
  const std::uint32_t spare = spare_cores(room.cores);
  if (job.outranks && !room.is_urgent_ahead) return 2 * spare;
  const bool may_be_short = job.length != Candidate::Length::kLong;
  if (job.is_alone && (may_be_short || job.may_differ)) {
    return job.hogs_of_kind == 0 ? spare : spare - 1;
  }
  return may_be_short && job.hogs_of_kind == 0 && room.load_ahead == 0 ? spare - 1 : 0;
}

bool may_pass_on_trial(const Candidate& job, const Room& room) {
  if (room.use.hogs == 0 || room.use.load < room.cores * kWholeCore) return false;
  return on_trial_above_budget(room) < places_on_trial(job, room);
}

}  // namespace

std::uint32_t spare_cores(std::uint32_t cores) { return std::max(2U, cores / 4); }

Amounts bid_for(const Candidate& job, const Room& room) {
  Amounts bid = job.amounts;
  for (const Stock stock : kStocks) {
    const std::int64_t most = std::max<std::int64_t>(most_ever_free(job, room, stock), 0);
    if (bid[stock] > most) bid[stock] = room.may_get_back ? 0 : most;
  }
  return bid;
}

Verdict judge_stocks(const Candidate& job, const Room& room) {
  std::size_t count = SIZE_MAX;
  for (const Stock stock : kStocks) {
    count = std::min(count, how_many_fit(job, room, stock));
    if (count == 0) return {.holdup = kHoldupFor[stock]};
  }
  return {count};
}

Verdict judge_cores(const Candidate& job, const Room& room) {
  const Load budget = room.cores * kWholeCore;
  Load taken = room.use.load + room.load_ahead;
  const bool needs_several = job.has_declared_load && job.load > kWholeCore;
  if (needs_several) taken += job.load - kWholeCore;
  if (taken < budget) return {how_many(budget - taken, job.load)};
  if (needs_several) return {.holdup = Holdup::kCores};

  const bool mostly_sleeps = job.load < kLoadForAnyLine && !job.has_rhythm;
  if (mostly_sleeps && job.load_of_line < kLoadForAnyLine) {
    return {how_many(kLoadForAnyLine - job.load_of_line, job.load)};
  }
  if (may_pass_as_short(job, room)) return {.count = 1, .ground = Ground::kShort};
  if (may_pass_on_trial(job, room)) return {.count = 1, .ground = Ground::kTrial};
  return {.holdup = Holdup::kCores};
}

}  // namespace jobmill::pool
