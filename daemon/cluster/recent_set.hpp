// Remembers at least the last `kLeast` keys, and at most twice as many.
#pragma once

#include <boost/unordered/unordered_flat_set.hpp>
#include <utility>

namespace jobmill::cluster {

template <typename Key, std::size_t kLeast>
class RecentSet {
 public:
  void add(Key key) {
    if (newer_.size() == kLeast) older_ = std::exchange(newer_, {});
    newer_.insert(std::move(key));
  }
  bool contains(const Key& key) const { return newer_.contains(key) || older_.contains(key); }

 private:
  boost::unordered_flat_set<Key> newer_;
  boost::unordered_flat_set<Key> older_;
};

}  // namespace jobmill::cluster
