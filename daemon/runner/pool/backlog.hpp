// The work that no worker has taken: a line for each kind and seat, with tickets that keep the
// order across lines. One can so be let past the others without a search. Not thread-safe.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <span>
#include <vector>

#include "base/clock.hpp"
#include "pool/priorities.hpp"
#include "pool/work.hpp"

namespace jobmill::pool {

struct Entry {
  Work* work;
  std::uint64_t ticket;
};

struct Line {
  const Work& first() const { return *queue.front().work; }
  bool first_has_needs() const { return has_had_needs && !first().needs().empty(); }

  std::uint32_t kind = 0;
  std::deque<Entry> queue;
  bool has_had_needs = false;  // if none of its work ever had any, take() need not search

  // Of the work that was taken from it. Books keeps these.
  Priorities running;
  Load load = 0;
  Instant last_start;
  Instant slice_end;
};

class Backlog {
 public:
  // In place of a seat: work that goes in batches shares one line, whoever's it is.
  static constexpr std::uint32_t kAnyone = kSeats;

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  // Those that have work, the one that has waited longest first.
  std::span<Line* const> lines() const { return waiting_; }

  void push(Work& work, std::uint32_t seat) {
    const Key key{work.kind, seat};
    if (last_pushed_ == nullptr || key != last_key_) find_line(key);
    if (last_pushed_->queue.empty()) waiting_.push_back(last_pushed_);
    if (!work.needs().empty()) last_pushed_->has_had_needs = true;
    last_pushed_->queue.push_back({&work, next_ticket_++});
    ++size_;
  }

  // Replaces `batch` with at most `most` pieces of one of lines(). The first line stops short of
  // passing any other. A piece that has needs goes alone, since a batch is judged by its first.
  void take(Line& line, std::size_t most, std::vector<Entry>& batch);

  // Returns the unstarted end of a batch to its old place.
  void put_back(Line& line, std::span<const Entry> entries);

  std::vector<Work*> withdraw(const std::function<bool(const Work&)>& test);

  // Once there are many lines, drops those with nothing waiting or running.
  void forget_idle_lines();

 private:
  using Key = std::pair<std::uint32_t, std::uint32_t>;  // kind and seat

  void find_line(const Key& key);
  void rank(Line& line);

  std::map<Key, Line> lines_;
  std::vector<Line*> waiting_;
  Line* last_pushed_ = nullptr;
  Key last_key_;
  std::size_t size_ = 0;
  std::uint64_t next_ticket_ = 0;
};

}  // namespace jobmill::pool
