#include "store/retention.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace jobmill::store {
namespace {

constexpr auto kAfterSetback = std::chrono::seconds(1);

}  // namespace

void Retention::set_limits(const RetentionLimits& limits) {
  max_bytes_ = static_cast<std::int64_t>(std::min<std::size_t>(limits.max_bytes, INT64_MAX));
  expiry_.set_ages(limits.succeeded, limits.failed);
  may_have_work_ = true;
}

Slice Retention::slice_for_erasing(int times_usual) const {
  return Slice(2 * times_usual * Slice::kUsualLength, space_.volume().reserve());
}

void Retention::make_room_for(const engine::Batch& batch) {
  space_.measure();
  // Steps between the commits mostly keep ahead. If not, the store trims here, unless it would not
  // be enough.
  while (!space_.has_room_for(batch)) {
    const std::int64_t excess = space_.excess_after(batch);
    if (excess <= 0 || excess > books_.usage.bytes()) break;
    trims_for_volume_ = true;
    if (!trimmer_.step({.over_cap = excess}, slice_for_erasing())) break;
  }
  if (space_.has_room_for(batch)) return;
  // Unused pages in the database are no room for its log.
  if (space_.volume().free >= space_.volume().reserve()) space_.give_back(batch);
  if (!space_.has_room_for(batch)) throw NoRoom("the disk is too full");
}

WallTime Retention::due() const {
  const WallTime for_size = may_have_work_ ? no_trim_before_ : WallTime::max();
  return std::max(no_step_before_, std::min(expiry_.due(), for_size));
}

// Age goes first, since what has expired may be enough. A long sweep takes turns with the rest.
void Retention::step(WallTime now) {
  const bool size_is_due = may_have_work_ && no_trim_before_ <= now;
  try {
    if (expiry_.due() <= now && (is_expirys_turn_ || !size_is_due)) {
      is_expirys_turn_ = false;
      may_have_work_ = true;
      expiry_.step(now, slice_for_erasing());
    } else {
      is_expirys_turn_ = true;
      may_have_work_ = trim_or_shrink(now);
    }
  } catch (const SqlError&) {
    no_step_before_ = now + kAfterSetback;
  }
}

// Gives whether there may be more to do.
bool Retention::trim_or_shrink(WallTime now) {
  // It starts a little below the cap, so that commits seldom have to wait for it.
  const auto margin = static_cast<std::int64_t>(2 * space_.volume().for_batch());
  const std::int64_t over_cap = space_.excess_after({}) + margin;
  const std::int64_t over_limit = books_.usage.bytes() - max_bytes_;
  const std::int64_t excess = std::max(over_cap, over_limit);
  if (excess > 0) {
    trims_for_volume_ = over_cap > over_limit;
    const bool is_far_behind = excess > books_.usage.bytes() / 16;
    if (trimmer_.step({over_limit, over_cap}, slice_for_erasing(is_far_behind ? 3 : 1))) {
      return true;
    }
    no_trim_before_ = now + kAfterSetback;
  }
  if (!space_.has_much_unused()) return false;
  space_.give_some_back();
  if (!space_.has_much_unused()) books_.database.checkpoint();  // only that shortens the file
  return true;
}

std::string Retention::limit_in_force() const {
  if (!trims_for_volume_) return fmt::format("retention.max_bytes ({})", format_size(max_bytes_));
  return fmt::format("its cap of {}, three quarters of its volume",
                     format_size(space_.volume().cap()));
}

}  // namespace jobmill::store
