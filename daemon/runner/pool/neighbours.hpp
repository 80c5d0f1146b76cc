// One pool's place on the board, and what it last read of the others there. Not thread-safe.
#pragma once

#include <vector>

#include "pool/board.hpp"

namespace jobmill::pool {

class Neighbours {
 public:
  struct TheirBid {
    Bid bid;
    std::uint32_t row;
  };

  Neighbours(const Board& board, std::uint32_t own_row) : board_(board), own_row_(own_row) {}

  const Board::Head& head() const { return board_.head(); }
  std::uint32_t own_row() const { return own_row_; }
  Row& own() const { return board_.row(own_row_); }

  void read(Instant now);

  // These are of the others together, as last read.
  const Use& use() const { return use_; }
  std::span<const TheirBid> bids() const { return bids_; }
  Standing standing_of(std::uint32_t seat) const;

  // Has a pool look at its waiting work, or all that claim cores look at their workers.
  void knock(std::uint32_t row) const { board_.row(row).bell.knock(); }
  void knock_on_claimants() const;

 private:
  const Board& board_;
  const std::uint32_t own_row_;
  Use use_;
  std::vector<TheirBid> bids_;
  std::vector<std::uint32_t> live_rows_;
};

// The standing of a user who has both.
Standing combined(const Standing& one, const Standing& other);

}  // namespace jobmill::pool
