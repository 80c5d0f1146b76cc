#include "base/block_cache.hpp"

#include <gtest/gtest.h>
#include <malloc.h>

namespace jobmill {
namespace {

TEST(BlockCache, ABlockHoldsWhatWasAskedForAlsoWhenReused) {
  BlockCache cache;
  for (std::size_t bytes = 1; bytes < 2 * kKiB; ++bytes) {
    void* block = cache.take(bytes);
    EXPECT_GE(::malloc_usable_size(block), bytes);
    cache.give_back(block, bytes);
  }
}

TEST(BlockCache, GivesEachFreedBlockOutOnce) {
  BlockCache cache;
  void* first = cache.take(200);
  void* second = cache.take(200);
  cache.give_back(first, 200);
  cache.give_back(second, 200);
  EXPECT_EQ(cache.take(199), second);
  EXPECT_EQ(cache.take(200), first);
  cache.give_back(first, 200);
  cache.give_back(second, 199);
}

}  // namespace
}  // namespace jobmill
