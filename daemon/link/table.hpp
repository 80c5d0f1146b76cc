// Memory that the daemon shares with one runner, with a slot for each job sent. Through it the
// daemon takes back an unstarted job or cancels a running one with no round trip, and learns after
// a crash which jobs had started. On the common path only the runner touches it.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "base/clock.hpp"
#include "base/descriptor.hpp"
#include "link/ring.hpp"

namespace jobmill::link {

// Bits of Slot::orders.
inline constexpr std::uint32_t kCancel = 1;
inline constexpr std::uint32_t kHold = 2;  // its output has nowhere to go
inline constexpr std::uint32_t kGo = 4;    // its start is on disk

inline constexpr int kOrderBits = 3;  // the bits above count the changes

// A ticket is new for each use of a slot, so the slot needs no resetting in between.
class Slot {
 public:
  // For one ticket, exactly one of these two succeeds.
  bool start(std::uint32_t ticket) { return claim(ticket, false); }
  bool recall(std::uint32_t ticket) { return claim(ticket, true); }

  bool started(std::uint32_t ticket) const { return claim_.load() == word(ticket, false); }
  bool recalled(std::uint32_t ticket) const { return claim_.load() == word(ticket, true); }

  std::atomic<Instant> started_at;    // written by the runner, before start()
  std::atomic<std::int32_t> thread;   // written by the runner: who runs its step, or zero
  std::atomic<std::uint32_t> orders;  // written by the daemon

 private:
  static std::uint64_t word(std::uint32_t ticket, bool is_recall) {
    return std::uint64_t{ticket} << 1 | static_cast<std::uint64_t>(is_recall);
  }

  bool claim(std::uint32_t ticket, bool is_recall) {
    std::uint64_t seen = claim_.load(std::memory_order_relaxed);
    return seen >> 1 != ticket && claim_.compare_exchange_strong(seen, word(ticket, is_recall));
  }

  std::atomic<std::uint64_t> claim_;
};

// Written by the runner as it dies.
struct CrashNote {
  std::atomic<std::uint32_t> culprit;  // a slot plus one, or zero
  std::array<char, 8188> backtrace;    // a mangled name on each line
};

class Table {
 public:
  static Descriptor create();
  explicit Table(int descriptor);
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;
  ~Table();

  Slot& operator[](std::uint32_t slot) { return layout_->slots[slot]; }
  std::size_t size() const { return size_; }
  CrashNote& crash_note() { return layout_->crash_note; }

  // Null where a limit on file size has left no room for them.
  Ring* ring_to_runner() { return size_ == kMostSlots ? &layout_->to_runner : nullptr; }
  Ring* ring_to_daemon() { return size_ == kMostSlots ? &layout_->to_daemon : nullptr; }

  // Frees the memory of slots and rings. No slot may be in use.
  void release_memory();

 private:
  static constexpr std::uint32_t kMostSlots = 1 << 21;  // memory is spent only on those in use

  struct Layout {
    CrashNote crash_note;
    std::array<Slot, kMostSlots> slots;
    Ring to_runner;
    Ring to_daemon;
  };

  Layout* layout_;
  std::size_t size_;
};

}  // namespace jobmill::link
