// A Bloom filter of the request_ids that callers chose for finished jobs. It shows, with no disk
// and at a few bytes a job, that a new id is really new. "Maybe" means: ask the database.
#pragma once

#include <algorithm>
#include <bit>
#include <string_view>
#include <vector>

#include "engine/record.hpp"

namespace jobmill::store {

class NameFilter {
 public:
  // With room to grow to several times `names`.
  explicit NameFilter(std::size_t names = 0)
      : words_(std::bit_ceil(std::max(names * 2, kFewestWords))) {}

  void add(engine::UserId user, std::string_view name) {
    const auto [word, bits] = place_of(user, name);
    words_[word] |= bits;
    ++count_;
  }

  bool may_have(engine::UserId user, std::string_view name) const {
    const auto [word, bits] = place_of(user, name);
    return (words_[word] & bits) == bits;
  }

  std::size_t count() const { return count_; }

  // Past this, more than about one new id in a thousand would be a "maybe".
  bool is_full() const { return count_ > words_.size() * kNamesPerWord; }

 private:
  static constexpr std::size_t kFewestWords = 8192;
  static constexpr std::size_t kNamesPerWord = 2;
  static constexpr int kBitsPerName = 6;

  std::pair<std::size_t, std::uint64_t> place_of(engine::UserId user, std::string_view name) const {
    std::uint64_t hash = std::hash<std::string_view>()(name) + user;
    const std::size_t word = hash & (words_.size() - 1);
    std::uint64_t bits = 0;
    for (int bit = 0; bit < kBitsPerName; ++bit, hash <<= 6) bits |= 1ULL << (hash >> 58);
    return {word, bits};
  }

  std::vector<std::uint64_t> words_;
  std::size_t count_ = 0;
};

}  // namespace jobmill::store
