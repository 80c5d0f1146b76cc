// Keeps freed blocks for reuse. Small jobs come and go in thousands at a time, and the allocator's
// own cache holds seven of a size. One thread uses a BlockCache at a time.
#pragma once

#include <sanitizer/asan_interface.h>

#include <array>
#include <cstddef>
#include <new>

#include "base/units.hpp"

namespace jobmill {

class BlockCache {
 public:
  BlockCache() = default;
  BlockCache(const BlockCache&) = delete;
  BlockCache& operator=(const BlockCache&) = delete;
  ~BlockCache() { clear(); }

  void* take(std::size_t bytes) {
    const std::size_t shelf = shelf_for(bytes);
    if (shelf >= shelves_.size() || shelves_[shelf] == nullptr) {
      return ::operator new(bytes_on(shelf));
    }
    Block* block = shelves_[shelf];
    ASAN_UNPOISON_MEMORY_REGION(block, bytes_on(shelf));
    shelves_[shelf] = block->next;
    __builtin_prefetch(block->next);
    kept_bytes_ -= bytes_on(shelf);
    return block;
  }

  // `bytes` is what take() was asked for.
  void give_back(void* memory, std::size_t bytes) {
    const std::size_t shelf = shelf_for(bytes);
    if (shelf >= shelves_.size() || kept_bytes_ >= kMostKept) return ::operator delete(memory);
    shelves_[shelf] = ::new (memory) Block{shelves_[shelf]};
    kept_bytes_ += bytes_on(shelf);
    ASAN_POISON_MEMORY_REGION(static_cast<char*>(memory) + sizeof(Block),
                              bytes_on(shelf) - sizeof(Block));
  }

  void clear() {
    for (std::size_t shelf = 0; shelf < shelves_.size(); ++shelf) {
      while (shelves_[shelf] != nullptr) ::operator delete(take(bytes_on(shelf)));
    }
  }

 private:
  struct Block {
    Block* next;
  };

  // The sizes that glibc rounds to anyway, so that no byte is wasted.
  static constexpr std::size_t kStep = 16;
  static std::size_t shelf_for(std::size_t bytes) { return (bytes + kStep / 2 - 1) / kStep; }
  static std::size_t bytes_on(std::size_t shelf) { return shelf * kStep + kStep / 2; }

  static constexpr std::size_t kMostKept = kMiB;

  std::array<Block*, 64> shelves_{};
  std::size_t kept_bytes_ = 0;
};

}  // namespace jobmill
