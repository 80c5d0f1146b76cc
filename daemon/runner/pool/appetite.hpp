// How much memory, and how many processes and descriptors, one job of a kind comes to hold.
#pragma once

#include <algorithm>
#include <cstdint>

#include "pool/amounts.hpp"

namespace jobmill::pool {

class Appetite {
 public:
  // The running jobs of the kind, at one moment.
  struct Census {
    Amounts held{};
    std::uint32_t jobs = 0;
    std::uint32_t settled = 0;  // those that have had time to take what they want
    std::uint32_t overdue = 0;  // those that have run for much longer than usual
  };

  void learn(const Census& census);

  // One of `jobs` has ended. What was seen long ago counts for a little less, unless this one may
  // have held as much.
  void fade(std::uint32_t jobs, const Amounts& at_most);

  const Amounts& held() const { return census_.held; }
  std::int64_t each(Stock stock) const { return std::max(peak_[stock], lately_[stock]); }

  // What this many running jobs will take beyond what was seen held.
  std::int64_t yet_to_take(Stock stock, std::uint32_t jobs) const;

 private:
  Census census_;
  Amounts lately_{};  // too high while some jobs are still growing
  Amounts peak_{};    // never too high when it was seen, so it is safe to remember
};

}  // namespace jobmill::pool
