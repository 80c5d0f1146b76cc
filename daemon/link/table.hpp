// Memory that the daemon shares with one runner: the link's two rings, and a slot for each job
// sent. Through its slot the daemon takes back an unstarted job or cancels a running one with no
// round trip, and learns after a crash whether it had started. Usually only the runner touches a
// slot.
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

// The time that a job has lost through the pool's fault. The runner writes it, and only for a job
// with a timeout.
struct Waits {
  std::atomic<Duration> for_pool;           // between steps, or for room to start a program
  std::atomic<Instant> for_pool_since;      // of a wait that is not over; the epoch for none
  std::atomic<Duration> for_cores;          // in its earlier steps
  std::atomic<Duration> thread_had_waited;  // for cores, as this step began
  std::atomic<Duration> seen_waiting;       // for cores in all, by the pool's estimate
};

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
  std::atomic<std::int32_t> process;  // written by the runner: what its step waits for, or zero
  std::atomic<std::uint32_t> orders;  // written by the daemon
  Waits waits;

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
  std::atomic<std::uint32_t> culprit;           // a slot plus one, or zero
  std::atomic<std::uint32_t> overflowed_stack;  // its size in KiB, or zero
  std::array<char, 8184> backtrace;             // as base/backtrace.hpp reads it
};

// The memory of a runner's interpreters, in bytes. The runner writes it.
struct InterpreterMemory {
  std::atomic<std::uint64_t> in_all;
  std::atomic<std::uint64_t> of_largest;
};

class Table {
 public:
  struct Head {
    CrashNote crash_note;
    InterpreterMemory interpreter_memory;
    RingState to_runner;
    RingState to_daemon;
  };

  static Descriptor create();
  explicit Table(int descriptor);
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;
  ~Table();

  Slot& operator[](std::uint32_t slot) { return slots_[slot]; }
  std::size_t size() const { return slots_.size(); }
  CrashNote& crash_note() { return head().crash_note; }
  InterpreterMemory& interpreter_memory() { return head().interpreter_memory; }
  Ring ring_to_runner() { return {head().to_runner, rings_.first(rings_.size() / 2)}; }
  Ring ring_to_daemon() { return {head().to_daemon, rings_.last(rings_.size() / 2)}; }

  // Frees the memory of the slots. None may be in use.
  void release_slots();

 private:
  Head& head() { return *reinterpret_cast<Head*>(memory_.data()); }

  std::span<char> memory_;
  std::span<char> rings_;
  std::span<Slot> slots_;
};

}  // namespace jobmill::link
