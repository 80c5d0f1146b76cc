#include "pool/appetite.hpp"

#include "base/units.hpp"

namespace jobmill::pool {
namespace {

// Memory that the allocator has kept from jobs that ended must not be laid on the few that remain.
// It does not grow, so only growth of this much teaches the peak.
constexpr Amounts kLeastGrowth{256 * kKiB, 1, 1};

}  // namespace

void Appetite::learn(const Census& census) {
  for (const Stock stock : kStocks) {
    const std::int64_t held = census.held[stock];
    lately_[stock] = census.jobs > 0 ? held / std::max(census.settled, 1U) : 0;
    if (census.jobs > 0 && held >= census_.held[stock] + kLeastGrowth[stock]) {
      peak_[stock] = std::max(peak_[stock], held / census.jobs);
    }
  }
  census_ = census;
}

void Appetite::fade(std::uint32_t jobs, const Amounts& at_most) {
  constexpr std::int64_t kGenerations = 8;
  for (const Stock stock : kStocks) {
    std::int64_t& peak = peak_[stock];
    const std::int64_t faded = peak - peak / (kGenerations * std::max(jobs, 1U));
    peak = std::clamp(at_most[stock], faded, peak);
  }
}

std::int64_t Appetite::yet_to_take(Stock stock, std::uint32_t jobs) const {
  const std::int64_t growing = jobs - std::min(jobs, census_.overdue);
  return std::clamp<std::int64_t>(each(stock) * jobs - held()[stock], 0, each(stock) * growing);
}

}  // namespace jobmill::pool
