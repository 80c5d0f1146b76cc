// Memory for long arguments and values. The allocator would give each block back to the kernel, and
// to fault the next one in takes several times as long as to fill it. Any thread may use this.
#pragma once

#include <algorithm>
#include <mutex>
#include <string>
#include <vector>

#include "base/units.hpp"

namespace jobmill::runner {

class LargeTexts {
 public:
  static constexpr std::size_t kMostKept = 48 * kMiB;

  static bool is_large(std::size_t bytes) { return bytes >= 256 * kKiB; }

  std::string copy_of(std::string_view text) {
    std::string copy = take_spare(text.size());
    copy = text;
    return copy;
  }

  // The oldest go, so that what is kept follows the sizes in use.
  void give_back(std::string text) {
    const std::scoped_lock lock(mutex_);
    kept_bytes_ += text.capacity();
    spare_.push_back(std::move(text));
    while (kept_bytes_ > kMostKept) take(spare_.begin());
  }

  void clear() {
    const std::scoped_lock lock(mutex_);
    spare_.clear();
    kept_bytes_ = 0;
  }

 private:
  // A job may hold it for long, so it must not be much too large.
  std::string take_spare(std::size_t bytes) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find_if(spare_, [bytes](const std::string& text) {
      return bytes <= text.capacity() && text.capacity() <= 2 * bytes;
    });
    return found != spare_.end() ? take(found) : std::string();
  }

  std::string take(std::vector<std::string>::iterator place) {
    std::string text = std::move(*place);
    spare_.erase(place);
    kept_bytes_ -= text.capacity();
    return text;
  }

  std::mutex mutex_;  // guards all
  std::vector<std::string> spare_;
  std::size_t kept_bytes_ = 0;
};

}  // namespace jobmill::runner
