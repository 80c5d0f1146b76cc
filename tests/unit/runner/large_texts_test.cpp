#include "runner/large_texts.hpp"

#include <gtest/gtest.h>

namespace jobmill::runner {
namespace {

// Its capacity tells it from a new one.
std::string text_with_room(std::size_t bytes) {
  std::string text = "old";
  text.reserve(bytes);
  return text;
}

TEST(LargeTexts, UsesMemoryAgainOnlyIfItFits) {
  LargeTexts texts;
  texts.give_back(text_with_room(3 * kMiB));
  EXPECT_EQ(texts.copy_of(std::string(kMiB, 'a')).capacity(), kMiB);
  EXPECT_EQ(texts.copy_of(std::string(4 * kMiB, 'b')).capacity(), 4 * kMiB);

  const std::string fitting(2 * kMiB, 'c');
  const std::string copy = texts.copy_of(fitting);
  EXPECT_EQ(copy.capacity(), 3 * kMiB);
  EXPECT_TRUE(copy == fitting);
  EXPECT_EQ(texts.copy_of(fitting).capacity(), 2 * kMiB);
}

TEST(LargeTexts, KeepsOnlySoMuch) {
  constexpr std::size_t kEach = LargeTexts::kMostKept / 2;
  LargeTexts texts;
  for (int count = 0; count < 3; ++count) texts.give_back(text_with_room(kEach));
  const std::string text(kEach - 1, 'a');
  EXPECT_EQ(texts.copy_of(text).capacity(), kEach);
  EXPECT_EQ(texts.copy_of(text).capacity(), kEach);
  EXPECT_EQ(texts.copy_of(text).capacity(), text.size());
}

}  // namespace
}  // namespace jobmill::runner
