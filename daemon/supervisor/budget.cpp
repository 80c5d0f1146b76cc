#include "supervisor/budget.hpp"

#include <algorithm>
#include <cmath>

namespace jobmill::supervisor {

Budget::Place::Place(Budget& budget) : budget_(budget) {
  std::vector<bool>& is_taken = budget.is_taken_;
  const auto number =
      static_cast<std::uint32_t>(std::ranges::find(is_taken, false) - is_taken.begin());
  if (number == budget.board_.size()) return;
  if (number == is_taken.size()) is_taken.push_back(false);
  is_taken[number] = true;
  budget.board_.head().rows_in_use = is_taken.size();
  row_ = number;
}

Instant Budget::Place::crowded_at() const {
  return row_ ? budget_.board_.row(*row_).crowded_at.load() : Instant();
}

void Budget::Place::leave() {
  if (!row_) return;
  budget_.board_.clear(*row_);
  budget_.is_taken_[*row_] = false;
  row_.reset();
}

void Budget::set_limits(std::optional<double> cpus, std::optional<std::size_t> memory) const {
  board_.head().cores = static_cast<std::uint32_t>(std::ceil(cpus.value_or(0)));
  board_.head().memory =
      static_cast<std::int64_t>(std::min<std::size_t>(memory.value_or(0), pool::kPlenty));
}

}  // namespace jobmill::supervisor
