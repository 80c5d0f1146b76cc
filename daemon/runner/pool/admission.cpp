#include "pool/admission.hpp"

#include <algorithm>

namespace jobmill::pool {
namespace {

// How much light work must wait for each worker before one more pays for its wake-up.
Duration backlog_per_worker(Duration each, std::uint32_t cores) {
  // Making and delivering the tiniest jobs costs more than running them. On few cores a second
  // worker would only take the CPU from the processes that do so.
  constexpr Duration kTiny = std::chrono::microseconds(3);
  constexpr std::uint32_t kFewCores = 3;
  if (each < kTiny && cores <= kFewCores) return std::chrono::milliseconds(8);
  return std::chrono::microseconds(200);
}

}  // namespace

std::uint32_t spare_workers(std::uint32_t cores) { return std::max(2U, cores / 4); }

Claim Admission::predict(std::uint32_t kind) {
  const Profile& known = profile(kind);
  const Load load = known.load();
  return {kind, load, known.is_light(), load == kWholeCore && known.computes_long()};
}

void Admission::add(const Claim& claim) {
  Account& owner = account(claim.kind);
  ++owner.claims;
  owner.hogs += claim.is_hog;
  hogs_ += claim.is_hog;
  light_ += claim.is_light;
  load_ += claim.load;
}

void Admission::remove(const Claim& claim) {
  Account& owner = account(claim.kind);
  --owner.claims;
  owner.hogs -= claim.is_hog;
  hogs_ -= claim.is_hog;
  light_ -= claim.is_light;
  load_ -= claim.load;
}

Opening Admission::find_opening(const Backlog& backlog, std::uint32_t cores) {
  if (backlog.empty()) return {};
  if (has_free_core(cores)) {
    const std::uint32_t first = backlog.kinds().front();
    return {first, std::min(room_for(first, cores), backlog.size())};
  }
  if (hogs_ == 0) return {};
  for (const std::uint32_t kind : backlog.kinds()) {
    const std::size_t room = room_for(kind, cores + spare_for(kind, cores));
    if (room > 0) return {kind, std::min(room, backlog.size_of(kind))};
  }
  return {};
}

Opening Admission::find_opening_worth_waking(const Backlog& backlog, std::uint32_t cores) {
  Opening opening = find_opening(backlog, cores);
  if (opening.count == 0 || !profile(opening.kind).is_light()) return opening;
  const Duration each = profile(opening.kind).wall_time();
  const std::size_t wanted = 1 + each * backlog.size() / backlog_per_worker(each, cores);
  opening.count = std::min(opening.count, wanted - std::min<std::size_t>(wanted, light_));
  return opening;
}

Admission::Account& Admission::account(std::uint32_t kind) {
  if (kind >= accounts_.size()) accounts_.resize(kind + 1);
  return accounts_[kind];
}

std::size_t Admission::room_for(std::uint32_t kind, std::uint32_t cores) {
  const Load capacity = cores * kWholeCore;
  if (load_ >= capacity) return 0;
  const Load each = std::max<Load>(profile(kind).load(), 1);
  return (capacity - load_ + each - 1) / each;
}

// The last spare worker is kept from kinds that may turn out to be hogs themselves.
std::uint32_t Admission::spare_for(std::uint32_t kind, std::uint32_t cores) {
  const Account& asking = account(kind);
  if (asking.profile.computes_long()) return 0;
  const bool doubtful = asking.hogs > 0 || (!asking.profile.is_known() && asking.claims > 0 &&
                                            asking.profile.load() == kWholeCore);
  return std::min(hogs_, spare_workers(cores) - (doubtful ? 1 : 0));
}

}  // namespace jobmill::pool
