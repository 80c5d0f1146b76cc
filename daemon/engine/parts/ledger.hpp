// The one record of the memory that jobs hold. Whatever holds some has a Charge, which gives
// itself back, so no path through the engine can forget to.
#pragma once

#include <utility>

#include "base/invariant.hpp"
#include "engine/tasks.hpp"

namespace jobmill::engine {

// What is charged to an account also counts in the one above it.
class Account {
 public:
  explicit Account(Account* above = nullptr) : above_(above) {}
  Account(const Account&) = delete;
  Account& operator=(const Account&) = delete;
  ~Account() { invariant(charges_ == 0, "an account outlives its charges"); }

  std::size_t charges() const { return charges_; }
  std::size_t bytes() const { return bytes_; }

 private:
  friend class Charge;

  Account* const above_;
  std::size_t charges_ = 0;
  std::size_t bytes_ = 0;
};

class Charge {
 public:
  // It counts nowhere until move_to().
  explicit Charge(std::size_t bytes = 0) : bytes_(static_cast<std::uint32_t>(bytes)) {
    invariant(bytes <= UINT32_MAX, "a charge fits 32 bits");
  }
  Charge(const Charge&) = delete;
  Charge& operator=(const Charge&) = delete;
  ~Charge() { give_back(); }

  void move_to(Account& account) {
    give_back();
    account_ = &account;
    for (Account* level = account_; level != nullptr; level = level->above_) {
      ++level->charges_;
      level->bytes_ += bytes_;
    }
  }

  void give_back() {
    for (Account* level = account_; level != nullptr; level = level->above_) {
      --level->charges_;
      level->bytes_ -= bytes_;
    }
    account_ = nullptr;
  }

  std::size_t bytes() const { return bytes_; }

 private:
  Account* account_ = nullptr;
  std::uint32_t bytes_;
};

class Ledger {
 public:
  void set_limits(const QueueLimits& limits) { limits_ = limits; }
  const QueueLimits& limits() const { return limits_; }

  // Each lane has an account below this one.
  Account& queue() { return queue_; }
  // For the values that waiting jobs will read. It is below the queue's too.
  Account& values() { return values_; }
  // For jobs that wait for room and have no client. Those with one count in the client's own.
  Account& parked() { return parked_; }

  bool could_ever_hold(std::size_t bytes) const { return bytes <= limits_.max_bytes / 2; }

  bool has_room(const Account& lane, std::size_t bytes) const {
    if (lane.charges() >= limits_.capacity) return false;
    if (!could_ever_hold(lane.bytes() + bytes)) return false;
    // Values that only parked jobs hold are never given back unless one of those goes in.
    const bool holds_only_values = queue_.charges() == values_.charges();
    return holds_only_values || queue_.bytes() + bytes <= limits_.max_bytes;
  }

 private:
  QueueLimits limits_;
  Account queue_;
  Account values_{&queue_};
  Account parked_;
};

}  // namespace jobmill::engine
