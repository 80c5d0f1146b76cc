// How much memory, and how many processes and descriptors, one job of a kind comes to hold.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "pool/amounts.hpp"

namespace jobmill::pool {

class Appetite {
 public:
  // The running jobs of the kind, at one moment.
  struct Census {
    Amounts held{};
    std::uint32_t jobs = 0;
    std::uint32_t settled = 0;   // those that have had time to take what they want
    std::uint32_t declared = 0;  // those that said what memory they need, and teach nothing of it
    std::uint32_t overdue = 0;   // those that have run for much longer than usual
  };

  // The most that one job has held, where that is known.
  using Bounds = std::array<std::optional<std::int64_t>, kStocks.size()>;

  void learn(const Census& census);

  // One of `jobs` has ended, having held no more than this. The peak fades towards that: slowly,
  // or fast if it is far less.
  void fade(std::uint32_t jobs, const Bounds& at_most);

  const Amounts& held() const { return census_.held; }
  std::int64_t each(Stock stock) const { return std::max(peak_[stock], lately_[stock]); }

  // What this many running jobs will take beyond what was seen held, beside some that have
  // declared so much in all.
  std::int64_t yet_to_take(Stock stock, std::uint32_t jobs, std::int64_t declared) const;

 private:
  Census census_;
  Amounts lately_{};  // too high while some jobs are still growing
  Amounts peak_{};    // never too high when it was seen, so it is safe to remember
};

}  // namespace jobmill::pool
