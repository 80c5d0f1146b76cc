#include "pool/neighbours.hpp"

#include <unistd.h>

#include <algorithm>

namespace jobmill::pool {
namespace {

// A pool that has claims or bids posts several times in this.
constexpr Duration kLifeOfPost = std::chrono::seconds(2);

// Another runner's numbers may be anything. Its descriptors are its own.
void add_shared(Amounts& sum, const Amounts& theirs) {
  for (const Stock stock : {kMemory, kProcesses}) {
    sum[stock] += std::clamp<std::int64_t>(theirs[stock], 0, kPlenty);
  }
}

bool is_credible(const Amounts& used) {
  constexpr std::int64_t kMostProcesses = 1 << 22;  // the kernel's PID_MAX_LIMIT
  static const std::int64_t all_memory = ::sysconf(_SC_PHYS_PAGES) * ::getpagesize();
  return used[kMemory] <= all_memory && used[kProcesses] <= kMostProcesses;
}

}  // namespace

void Neighbours::read(Instant now) {
  use_ = {};
  bids_.clear();
  live_rows_.clear();
  const std::uint32_t rows = board_.head().rows_in_use.load(std::memory_order_relaxed);
  for (std::uint32_t number = 0; number < rows; ++number) {
    const Row& row = board_.row(number);
    const Instant posted_at = row.posted_at.load(std::memory_order_relaxed);
    if (number == own_row_ || posted_at == Instant()) continue;
    const Use theirs = row.use.load();
    const bool has_lapsed = posted_at < now - kLifeOfPost || posted_at > now + kLifeOfPost;
    // An idle runner keeps its memory.
    if (!has_lapsed || is_credible(theirs.used)) add_shared(use_.used, theirs.used);
    if (has_lapsed) continue;

    live_rows_.push_back(number);
    use_.load += theirs.load;
    use_.runnable += theirs.runnable;
    use_.hogs += theirs.hogs;
    use_.short_passers += theirs.short_passers;
    use_.trial_passers += theirs.trial_passers;
    add_shared(use_.held, theirs.held);
    add_shared(use_.promised, theirs.promised);
    const std::size_t count = row.bid_count.load(std::memory_order_relaxed);
    for (const Posted<Bid>& posted : std::span(row.bids).first(std::min(count, Row::kMostBids))) {
      const Bid theirs_as_posted = posted.load();
      Bid bid = theirs_as_posted;
      bid.seat %= kSeats;
      bid.amounts = {};
      add_shared(bid.amounts, theirs_as_posted.amounts);
      bids_.push_back({bid, number});
    }
  }
}

Standing Neighbours::standing_of(std::uint32_t seat) const {
  Standing all;
  for (const std::uint32_t row : live_rows_) {
    all = combined(all, board_.row(row).standings[seat].load());
  }
  return all;
}

void Neighbours::knock_on_claimants() const {
  for (const std::uint32_t row : live_rows_) {
    if (board_.row(row).use.load().load > 0) knock(row);
  }
}

Standing combined(const Standing& one, const Standing& other) {
  const bool one_leads =
      other.computing == 0 || (one.computing > 0 && one.top_priority > other.top_priority);
  return {std::max(one.last_start, other.last_start), one.computing + other.computing,
          one_leads ? one.top_priority : other.top_priority};
}

}  // namespace jobmill::pool
