// What things really take, of memory and of the store's pages.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include "base/units.hpp"

namespace jobmill::engine {

// With the allocator's header, and as it rounds up.
constexpr std::size_t block_bytes(std::size_t asked) {
  constexpr std::size_t kStep = 16;
  return (asked + sizeof(std::size_t) + kStep - 1) / kStep * kStep;
}

// A node of a std::map or std::list, or a block from std::make_shared.
constexpr std::size_t node_bytes(std::size_t value) {
  return block_bytes(value + 4 * sizeof(void*));
}

inline std::size_t heap_bytes(const std::string& text) {
  const bool is_in_place = text.capacity() <= std::string().capacity();
  return is_in_place ? 0 : block_bytes(text.capacity() + 1);
}

template <typename Item>
std::size_t heap_bytes(const std::vector<Item>& items) {
  return items.capacity() == 0 ? 0 : block_bytes(items.capacity() * sizeof(Item));
}

inline constexpr std::size_t kPageBytes = 16 * kKiB;

// A row that fits a page is never split, so rows of 10 kB take a page each. A longer one fills
// pages of its own, and at least an eighth of a page stays behind as such a row.
constexpr std::size_t row_bytes(std::size_t content) {
  constexpr std::size_t kForRow = 16;
  constexpr std::size_t kUsable = kPageBytes - 32;
  const std::size_t whole = content + kForRow;
  const std::size_t rest = whole > kUsable ? std::max(whole % kUsable, kUsable / 8) : whole;
  return whole / kUsable * kPageBytes + kPageBytes / (kUsable / rest);
}

}  // namespace jobmill::engine
