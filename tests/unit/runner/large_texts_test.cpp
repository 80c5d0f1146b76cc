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

class LargeTextsTest : public testing::Test {
 protected:
  std::size_t room_for(std::size_t bytes) {
    const std::string text(bytes, 'a');
    const std::string copy = texts_.copy_of(text);
    EXPECT_TRUE(copy == text);
    return copy.capacity();
  }

  int calls_ = 0;
  LargeTexts texts_{[this] { ++calls_; }};
  const Instant now_ = Clock::now();
};

TEST_F(LargeTextsTest, UsesMemoryAgainOnlyIfItFits) {
  texts_.give_back(text_with_room(kMiB + 1), now_);
  EXPECT_EQ(room_for(kMiB), kMiB + 1);
  EXPECT_EQ(room_for(kMiB), kMiB);
  texts_.give_back(text_with_room(2 * kMiB), now_);
  EXPECT_EQ(room_for(kMiB), kMiB);
}

TEST_F(LargeTextsTest, AsMuchGoesAsIsNewlyTaken) {
  for (std::size_t more = 1; more <= 3; ++more) texts_.give_back(text_with_room(kMiB + more), now_);
  EXPECT_EQ(room_for(2 * kMiB), 2 * kMiB);
  EXPECT_EQ(room_for(kMiB), kMiB + 3);
}

TEST_F(LargeTextsTest, AsksToFreeWhatIsNotWanted) {
  const Instant later = now_ + LargeTexts::kLifeOfSpare;
  texts_.give_back(text_with_room(kMiB + 1), now_);
  texts_.give_back(text_with_room(kMiB + 2), later);
  EXPECT_EQ(calls_, 1);
  EXPECT_EQ(texts_.expire(now_), later);
  EXPECT_EQ(texts_.expire(later), later + LargeTexts::kLifeOfSpare);
  EXPECT_EQ(room_for(kMiB), kMiB + 2);
  EXPECT_EQ(texts_.expire(later), Instant::max());
}

}  // namespace
}  // namespace jobmill::runner
