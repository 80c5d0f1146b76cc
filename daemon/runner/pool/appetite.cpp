#include "pool/appetite.hpp"

#include "base/units.hpp"

namespace jobmill::pool {
namespace {

// Memory that the allocator has kept from jobs that ended must not be laid on the few that remain.
// It does not grow, so only growth of this much teaches the peak.
constexpr Amounts kLeastGrowth{256 * kKiB, 1, 1};

bool is_far_less(std::int64_t amount, std::int64_t peak) { return amount < peak / 4; }

}  // namespace

void Appetite::learn(const Census& census) {
  // Of a crowd that is still starting, more than the settled ones hold something.
  const std::uint32_t holders = std::max({census.settled, census.jobs / 4, 1U});
  for (const Stock stock : kStocks) {
    const std::int64_t held = census.held[stock];
    const bool teaches = census.jobs > 0 && (stock != kMemory || census.declared == 0);
    lately_[stock] = teaches ? held / holders : 0;
    if (!teaches) continue;
    if (held >= census_.held[stock] + kLeastGrowth[stock]) {
      peak_[stock] = std::max(peak_[stock], held / census.jobs);
    }
    // A job that is long overdue and still small counts as one that has ended so.
    if (census.overdue > census_.overdue && is_far_less(lately_[stock], peak_[stock])) {
      peak_[stock] /= 2;
    }
  }
  census_ = census;
}

void Appetite::fade(std::uint32_t jobs, const Bounds& at_most) {
  constexpr std::int64_t kGenerations = 8;
  for (const Stock stock : kStocks) {
    std::int64_t& peak = peak_[stock];
    const std::int64_t faded = peak - peak / (kGenerations * std::max(jobs, 1U));
    const std::int64_t bound = at_most[stock].value_or(faded);
    peak = is_far_less(bound, peak) ? peak / 2 : std::clamp(bound, faded, peak);
  }
}

std::int64_t Appetite::yet_to_take(Stock stock, std::uint32_t jobs, std::int64_t declared) const {
  const std::int64_t growing = jobs - std::min(jobs, census_.overdue);
  const std::int64_t in_all = each(stock) * jobs + declared;
  return std::clamp<std::int64_t>(in_all - held()[stock], 0, each(stock) * growing + declared);
}

}  // namespace jobmill::pool
