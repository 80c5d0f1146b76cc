// Memory for attempts. One thread makes an attempt and another may end it, which defeats the
// allocator's caches. So a small block stays with its slot: the daemon uses a slot again only
// after its attempt's last frame.
#pragma once

#include <memory>
#include <vector>

#include "base/units.hpp"

namespace jobmill::runner {

class AttemptMemory {
 public:
  // For the reader of the link.
  void* take(std::uint32_t slot, std::size_t bytes) {
    if (!is_kept(slot, bytes)) return ::operator new(bytes);
    if (slot >= blocks_.size()) blocks_.resize(slot + 1);
    Block& block = blocks_[slot];
    if (block.size < bytes) block = {std::make_unique_for_overwrite<char[]>(bytes), bytes};
    return block.bytes.get();
  }

  // For any thread, with what take() was given.
  static void give_back(void* memory, std::uint32_t slot, std::size_t bytes) {
    if (!is_kept(slot, bytes)) ::operator delete(memory);
  }

  // No attempt may exist.
  void clear() { blocks_ = std::vector<Block>(); }

 private:
  struct Block {
    std::unique_ptr<char[]> bytes;
    std::size_t size = 0;
  };

  static bool is_kept(std::uint32_t slot, std::size_t bytes) {
    constexpr std::uint32_t kMostSlots = 8192;
    constexpr std::size_t kLargestBlock = kKiB;
    return slot < kMostSlots && bytes <= kLargestBlock;
  }

  std::vector<Block> blocks_;
};

}  // namespace jobmill::runner
