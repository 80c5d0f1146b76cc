#include "runner/large_texts.hpp"

#include <algorithm>

namespace jobmill::runner {

std::string LargeTexts::copy_of(std::string_view text) {
  std::string copy = take_spare(text.size());
  copy = text;
  return copy;
}

void LargeTexts::give_back(std::string text, Instant now) {
  std::unique_lock lock(mutex_);
  const bool is_first = spares_.empty();
  spares_.push_back({std::move(text), now + kLifeOfSpare});
  lock.unlock();
  if (is_first) on_first_spare_();
}

Instant LargeTexts::expire(Instant now) {
  const std::scoped_lock lock(mutex_);
  while (!spares_.empty() && spares_.front().expires <= now) spares_.pop_front();
  return spares_.empty() ? Instant::max() : spares_.front().expires;
}

// A job may hold it for long, so it must not be much too large.
std::string LargeTexts::take_spare(std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find_if(spares_, [bytes](const Spare& spare) {
    return bytes <= spare.text.capacity() && spare.text.capacity() <= bytes + bytes / 4;
  });
  std::string text;
  if (found != spares_.end()) {
    text = std::move(found->text);
    spares_.erase(found);
    return text;
  }
  for (std::size_t freed = 0; freed < bytes && !spares_.empty(); spares_.pop_front()) {
    freed += spares_.front().text.capacity();
  }
  return text;
}

}  // namespace jobmill::runner
