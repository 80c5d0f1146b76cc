// The file system that holds the store, and how the store divides it. The database may take three
// quarters, of which unfinished jobs get at most two. The rest is for the log, and for deleting.
#pragma once

#include <algorithm>
#include <string>

#include "base/units.hpp"

namespace jobmill::store {

struct Volume {
  // Of the nearest folder that exists. A file system that states no size counts as endless.
  static Volume holding(const std::string& path);

  std::size_t cap() const { return size / 4 * 3; }
  std::size_t for_backlog() const { return size / 2; }
  std::size_t for_one_piece() const { return size / 16; }
  std::size_t for_log() const { return std::min(size / 16, 6 * kMiB); }
  std::size_t for_batch() const { return std::min(size / 64, 2 * kMiB); }
  // No commit takes this, and no step of erasing changes more.
  std::size_t reserve() const { return std::min(size / 32, 16 * kMiB); }

  std::size_t size = SIZE_MAX;
  std::size_t free = SIZE_MAX;
};

}  // namespace jobmill::store
