#include "parts/ledger.hpp"

#include <algorithm>

namespace jobmill::engine {
namespace {

std::size_t what_is_left(std::size_t whole, std::size_t taken) {
  return whole - std::min(whole, taken);
}

std::size_t less_an_eighth(std::size_t whole) { return whole - whole / 8; }

Lack lack_of(Amount wanted, Amount most) {
  if (wanted.memory > most.memory) return Lack::kMemory;
  return wanted.disk > most.disk ? Lack::kDisk : Lack::kNothing;
}

}  // namespace

void Ledger::set_limits(const QueueLimits& limits, UserId own_user) {
  limits_ = limits;
  own_user_ = own_user;
}

std::size_t Ledger::free_memory() const { return what_is_left(limits_.max_bytes, held().memory); }

std::size_t Ledger::share_of(const Account& user, std::size_t Amount::* kind,
                             std::size_t limit) const {
  const std::size_t own = user.held().*kind;
  const std::size_t of_operators = operators_.held().*kind;
  const std::size_t of_others = others_.held().*kind;
  const std::size_t left =
      user.above() == &operators_
          ? what_is_left(limit, of_operators - own + of_others)
          : what_is_left(less_an_eighth(what_is_left(limit, of_operators)), of_others - own);
  return left - left / 4;
}

Amount Ledger::share_of(const Account& user) const {
  return {share_of(user, &Amount::memory, limits_.max_bytes),
          share_of(user, &Amount::disk, limits_.max_disk)};
}

Lack Ledger::lack_for_any_lane(Amount wanted) const {
  return lack_of(wanted, {limits_.max_bytes / 2, limits_.max_disk / 2});
}

Lack Ledger::lack_in(const Account& lane, Amount wanted) const {
  const Account& user = *lane.above();
  const Amount share = share_of(user);
  Amount for_lane{std::min(limits_.max_bytes / 2, less_an_eighth(share.memory)),
                  std::min(limits_.max_disk / 2, less_an_eighth(share.disk))};
  Amount for_user = share;
  if (wanted.disk == 0) for_lane.disk = for_user.disk = SIZE_MAX;  // an attached job
  const Lack of_user = lack_of(user.held() + wanted, for_user);
  return of_user != Lack::kNothing ? of_user : lack_of(lane.held() + wanted, for_lane);
}

bool Ledger::is_within_share(const Account& user) const {
  return user.held().memory <= share_of(user).memory;
}

bool Ledger::is_overdrawn(const Account& user) const {
  const Amount held{less_an_eighth(user.held().memory), less_an_eighth(user.held().disk)};
  return lack_of(held, share_of(user)) != Lack::kNothing;
}

}  // namespace jobmill::engine
