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

// The pages of a store, whose size is fixed when it is made.
struct Pages {
  // A row that fits a page is never split, so one of just over half a page takes all of it. A
  // longer one fills pages of its own, and at least an eighth of a page stays behind as such a row.
  constexpr std::size_t row_bytes(std::size_t content) const {
    constexpr std::size_t kForRow = 16;
    const std::size_t usable = size - 32;
    const std::size_t whole = content + kForRow;
    if (whole <= usable) return size / (usable / whole);
    const std::size_t rest = std::max(whole % usable, usable / 8);
    return whole / usable * size + size / (usable / rest);
  }

  // A commit writes several whole pages, so small ones make it short. Release 0.1.0 had 16 KiB.
  std::size_t size = 4 * kKiB;
};

}  // namespace jobmill::engine
