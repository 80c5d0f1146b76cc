#include "heap.hpp"

#include <malloc.h>

#include <cstdlib>
#include <new>

namespace {

std::size_t in_use = 0;  // these tests have one thread

}  // namespace

std::size_t jobmill::engine::heap_in_use() { return in_use; }

#ifndef JOBMILL_HEAP_IS_NOT_COUNTED

static std::size_t whole_block(void* block) {
  return ::malloc_usable_size(block) + sizeof(std::size_t);
}

// A sanitizer defines each of these by itself, so all must be replaced.
void* operator new(std::size_t bytes) {
  void* block = std::malloc(bytes);
  if (block == nullptr) throw std::bad_alloc();
  in_use += whole_block(block);
  return block;
}

void operator delete(void* block) noexcept {
  if (block != nullptr) in_use -= whole_block(block);
  std::free(block);
}

void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return operator new(bytes);
}

void operator delete(void* block, std::size_t /*bytes*/) noexcept { operator delete(block); }

#endif
