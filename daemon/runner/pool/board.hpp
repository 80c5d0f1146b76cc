// The table through which all pools of a daemon share the machine. Each has a row, on which it
// posts what it uses and what it waits for. A runner can write only its own row, and a row that is
// not renewed lapses, so one that is corrupt or stopped cannot hold up the rest for long.
//
// Nothing here is locked. A reader may see a row half changed, or two pools may take the same free
// core, which costs one job too many or too few for a moment.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <optional>
#include <span>

#include "base/clock.hpp"
#include "base/descriptor.hpp"
#include "pool/bell.hpp"
#include "pool/work.hpp"

namespace jobmill::pool {

// A struct that one process writes while others read it.
template <typename Struct>
class Posted {
 public:
  void store(const Struct& value) {
    const auto words = std::bit_cast<Words>(value);
    for (std::size_t index = 0; index < words.size(); ++index) {
      words_[index].store(words[index], std::memory_order_relaxed);
    }
  }

  Struct load() const {
    Words words;
    for (std::size_t index = 0; index < words.size(); ++index) {
      words[index] = words_[index].load(std::memory_order_relaxed);
    }
    return std::bit_cast<Struct>(words);
  }

 private:
  using Words = std::array<std::uint64_t, sizeof(Struct) / sizeof(std::uint64_t)>;
  static_assert(sizeof(Words) == sizeof(Struct));

  std::array<std::atomic<std::uint64_t>, std::tuple_size_v<Words>> words_{};
};

// What one pool has, or several together. Light work is in none of it.
struct Use {
  Load load = 0;      // claimed, out of the budget
  Load runnable = 0;  // as last seen
  std::uint32_t hogs = 0;
  std::uint32_t short_passers = 0;
  std::uint64_t trial_passers = 0;
  Amounts used{};      // by the runner and its programs
  Amounts held{};      // the part of that which would come back if its jobs ended
  Amounts promised{};  // what its jobs are expected to take yet
};

// How much of the machine a user has had.
struct Standing {
  Instant last_start;             // of a job that took a core or much memory
  std::uint32_t computing = 0;    // jobs
  std::int32_t top_priority = 0;  // of those
};

// Work that waits only for its turn at the machine. Whatever it outranks leaves room for it.
struct Bid {
  Instant last_start;  // of work of the same kind and seat
  Load load = 0;
  Amounts amounts{};
  std::int32_t priority = 0;
  std::uint16_t seat = 0;
  std::uint16_t is_short = 0;
};

struct Row {
  static constexpr std::size_t kMostBids = 8;

  Bell bell;  // of the pool's monitor
  std::atomic<std::uint32_t> bid_count;
  std::atomic<Instant> posted_at;
  std::atomic<Instant> crowded_at;  // when it last saw more runnable jobs than cores
  Posted<Use> use;
  std::array<Posted<Bid>, kMostBids> bids;
  std::array<Posted<Standing>, kSeats> standings;
};

class Board {
 public:
  // Written by the daemon.
  struct Head {
    std::atomic<std::uint32_t> rows_in_use;  // and some that were
    std::atomic<std::uint32_t> cores;        // zero for as many as are usable
    std::atomic<std::int64_t> memory;        // zero for as much as there is
  };

  // These throw std::system_error.
  static Descriptor create();
  explicit Board(int descriptor);
  Board();  // one row, for a pool that shares with nobody

  Board(const Board&) = delete;
  Board& operator=(const Board&) = delete;
  ~Board();

  // Leaves this process able to write that row and nothing else.
  void confine_to(std::optional<std::uint32_t> row);

  Head& head() const { return *reinterpret_cast<Head*>(memory_.data()); }
  Row& row(std::uint32_t number) const { return *reinterpret_cast<Row*>(page_of(number).data()); }
  std::uint32_t size() const { return memory_.size() / page_bytes_ - 1; }
  void clear(std::uint32_t row) const;

 private:
  void map(int descriptor, std::size_t bytes, int flags);
  std::span<char> page_of(std::uint32_t row) const {
    return memory_.subspan((row + 1) * page_bytes_, page_bytes_);
  }

  const std::size_t page_bytes_ = ::getpagesize();
  std::span<char> memory_;
};

}  // namespace jobmill::pool
