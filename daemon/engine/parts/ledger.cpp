#include "parts/ledger.hpp"

#include <algorithm>

namespace jobmill::engine {
namespace {

std::size_t what_is_left(std::size_t whole, std::size_t taken) {
  return whole - std::min(whole, taken);
}

std::size_t less_an_eighth(std::size_t whole) { return whole - whole / 8; }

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
  std::size_t left = 0;
  if (user.above() == &operators_) {
    const std::size_t outside_reserve = std::min(of_others, less_an_eighth(limit));
    left = what_is_left(limit - outside_reserve, of_operators - own);
  } else {
    left = what_is_left(less_an_eighth(what_is_left(limit, of_operators)), of_others - own);
  }
  return left - left / 4;
}

Amount Ledger::share_of(const Account& user) const {
  return {share_of(user, &Amount::memory, limits_.max_bytes),
          share_of(user, &Amount::disk, limits_.max_disk)};
}

bool Ledger::fits_a_lane(Amount wanted) const {
  return wanted.memory <= limits_.max_bytes / 2 && wanted.disk <= limits_.max_disk / 2;
}

Lack Ledger::lack_in(const Account& lane, Amount wanted, Leeway leeway) const {
  const Account& user = *lane.above();
  const auto fits = [&](std::size_t Amount::* kind, std::size_t limit) {
    if (wanted.*kind == 0) return true;
    const std::size_t share = share_of(user, kind, limit);
    if (user.held().*kind + wanted.*kind > share) return false;
    return lane.held().*kind + wanted.*kind <=
           with_leeway(std::min(limit / 2, less_an_eighth(share)), leeway);
  };
  if (!fits(&Amount::memory, limits_.max_bytes)) return Lack::kMemory;
  return fits(&Amount::disk, limits_.max_disk) ? Lack::kNothing : Lack::kDisk;
}

bool Ledger::is_within_share(const Account& user) const {
  return user.held().memory <= share_of(user).memory;
}

bool Ledger::has_room_for_children(const Account& user, std::size_t parents_cargo) const {
  const Amount share = share_of(user);
  return user.held().memory < share.memory + parents_cargo && user.held().disk < share.disk;
}

bool Ledger::has_ample_room(const Account& user) const {
  const Amount share = share_of(user);
  return user.held().memory < less_an_eighth(share.memory) &&
         user.held().disk < less_an_eighth(share.disk);
}

bool Ledger::is_beyond_overdraft(const Account& user, std::size_t parents_cargo) const {
  constexpr std::size_t kLeastMemory = 16 * kMiB;
  const auto most_of = [&](std::size_t limit) {
    const std::size_t left = user.above() == &operators_ ? limit : less_an_eighth(limit);
    return left - left / 4 + limit / 16;
  };
  return user.held().memory > most_of(limits_.max_bytes) + kLeastMemory + parents_cargo ||
         user.held().disk > most_of(limits_.max_disk);
}

// A share also shrinks as others take theirs, and a backlog that is then too large should drain.
bool Ledger::is_overdrawn(const Account& user, const Account& results) const {
  if (results.held() == Amount()) return false;
  const Amount share = share_of(user);
  const auto is_over = [&](std::size_t Amount::* kind) {
    return less_an_eighth(user.held().*kind) > share.*kind &&
           results.held().*kind > share.*kind / 8;
  };
  return is_over(&Amount::memory) || is_over(&Amount::disk);
}

}  // namespace jobmill::engine
