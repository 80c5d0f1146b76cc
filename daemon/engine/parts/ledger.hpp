// The one record of the memory and disk that jobs hold. Whatever holds some has a Charge, which
// gives itself back, so no path through the engine can forget to.
//
// A user's share is three quarters of what the others leave, so there is always some for one more.
// An eighth of what operators leave is kept for them.
#pragma once

#include "base/invariant.hpp"
#include "engine/tasks.hpp"

namespace jobmill::engine {

// What is charged to an account also counts in the one above it.
class Account {
 public:
  explicit Account(Account* above = nullptr) : above_(above) {}
  Account(const Account&) = delete;
  Account& operator=(const Account&) = delete;
  ~Account() { invariant(held_ == Amount(), "an account outlives its charges"); }

  const Amount& held() const { return held_; }
  const Account* above() const { return above_; }

 private:
  friend class Charge;

  Account* const above_;
  Amount held_;
};

class Charge {
 public:
  // It counts nowhere until move_to().
  explicit Charge(Amount amount = {}) { resize(amount); }
  Charge(const Charge&) = delete;
  Charge& operator=(const Charge&) = delete;
  ~Charge() { count(-1); }

  void move_to(Account& account) {
    count(-1);
    account_ = &account;
    count(+1);
  }

  void resize(Amount amount) {
    invariant(amount.memory <= UINT32_MAX, "a charge of memory fits 32 bits");
    invariant(amount.disk <= UINT32_MAX, "a charge of disk fits 32 bits");
    count(-1);
    memory_ = static_cast<std::uint32_t>(amount.memory);
    disk_ = static_cast<std::uint32_t>(amount.disk);
    count(+1);
  }

  Amount amount() const { return {memory_, disk_}; }
  const Account* account() const { return account_; }

 private:
  void count(std::int64_t sign) {
    for (Account* level = account_; level != nullptr; level = level->above_) {
      level->held_.memory += sign * memory_;
      level->held_.disk += sign * disk_;
    }
  }

  Account* account_ = nullptr;
  std::uint32_t memory_ = 0;
  std::uint32_t disk_ = 0;
};

// What keeps a job out.
enum class Lack { kNothing, kCapacity, kMemory, kDisk };

// The first job of a key may pass its lane's limits by a sixteenth, so that it need not wait for
// room behind another key's backlog.
enum class Leeway { kNone, kForNewKey };
inline std::size_t with_leeway(std::size_t limit, Leeway leeway) {
  return leeway == Leeway::kNone ? limit : limit + limit / 16;
}

class Ledger {
 public:
  void set_limits(const QueueLimits& limits, UserId own_user);
  const QueueLimits& limits() const { return limits_; }

  // A user's account is below this one, and each of the user's lanes has one below that.
  Account& above(UserId user) { return is_operator(user) ? operators_ : others_; }
  bool is_operator(UserId user) const { return user == 0 || user == own_user_; }
  // For jobs that wait for room. Whoever brings those bounds them.
  Account& parked() { return parked_; }

  Amount held() const { return operators_.held() + others_.held(); }
  std::size_t free_memory() const;
  Amount share_of(const Account& user) const;

  // A lane gets at most half of the whole, and never all of its user's share.
  bool fits_a_lane(Amount wanted) const;
  Lack lack_in(const Account& lane, Amount wanted, Leeway leeway = Leeway::kNone) const;

  // Jobs grow after they were let in. A user is overdrawn when results have taken that well past
  // the share.
  bool is_within_share(const Account& user) const;
  // Children may fill the whole share. Once they have, their parents wait until an eighth is free.
  // A parent's own cargo does not count, or it would use up the room that it was woken for.
  bool has_room_for_children(const Account& user, std::size_t parents_cargo) const;
  bool has_ample_room(const Account& user) const;
  // A tree that nothing else can make room for may overdraw, up to a little beyond the largest
  // share that its user could have.
  bool is_beyond_overdraft(const Account& user, std::size_t parents_cargo = 0) const;
  bool is_overdrawn(const Account& user, const Account& results) const;

 private:
  std::size_t share_of(const Account& user, std::size_t Amount::* kind, std::size_t limit) const;

  QueueLimits limits_;
  UserId own_user_ = 0;
  Account operators_;
  Account others_;
  Account parked_;
};

}  // namespace jobmill::engine
