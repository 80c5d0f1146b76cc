#include "cluster/guest_output.hpp"

#include <algorithm>
#include <functional>

namespace jobmill::cluster {
namespace {

std::size_t size_in_list(std::string_view piece) { return piece.size() + 1; }

}  // namespace

void GuestOutput::add(std::string_view piece, std::size_t most_bytes) {
  bytes_ += size_in_list(piece);
  const bool is_start = end_.empty() && !has_gap_ && bytes_ <= most_bytes / 2;
  (is_start ? start_ : end_).emplace_back(piece);
  trim(most_bytes);
}

void GuestOutput::write(JsonObject& outcome, std::size_t room) {
  trim(room);
  if (!has_gap_) {
    std::ranges::move(end_, std::back_inserter(start_));
    end_.clear();
  }
  if (!start_.empty()) outcome.list("output", start_, std::identity());
  if (has_gap_) outcome.scalar("truncated", true);
  if (!end_.empty()) outcome.list("last_output", end_, std::identity());
}

// The gap grows towards the end first, and towards the start once nothing follows it.
void GuestOutput::trim(std::size_t most_bytes) {
  while (bytes_ > most_bytes) {
    has_gap_ = true;
    if (end_.empty()) {
      bytes_ -= size_in_list(start_.back());
      start_.pop_back();
    } else {
      bytes_ -= size_in_list(end_.front());
      end_.pop_front();
    }
  }
}

}  // namespace jobmill::cluster
