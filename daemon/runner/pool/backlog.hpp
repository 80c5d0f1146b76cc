// The work that no worker has taken: one queue for each kind, with tickets that keep the order
// across kinds. A kind can so be let past the others without a search. Not thread-safe.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <span>
#include <vector>

#include "pool/pool.hpp"

namespace jobmill::pool {

class Backlog {
 public:
  struct Entry {
    Work* work;
    std::uint64_t ticket;
  };

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::size_t size_of(std::uint32_t kind) const { return queues_[kind].size(); }

  // The kinds that have work, the one that has waited longest first.
  std::span<const std::uint32_t> kinds() const { return kinds_; }

  void push(std::span<Work* const> work);

  // Replaces `batch` with at most `most` pieces of one of kinds(). The first kind stops short of
  // passing any other.
  void take(std::uint32_t kind, std::size_t most, std::vector<Entry>& batch);

  // Returns the unstarted end of a batch to its old place.
  void put_back(std::uint32_t kind, std::span<const Entry> entries);

  std::vector<Work*> withdraw(const std::function<bool(const Work&)>& test);

 private:
  void rank(std::uint32_t kind);

  std::vector<std::deque<Entry>> queues_;
  std::vector<std::uint32_t> kinds_;
  std::size_t size_ = 0;
  std::uint64_t next_ticket_ = 0;
};

}  // namespace jobmill::pool
