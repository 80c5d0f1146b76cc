// Whose turn it is, among the lanes that can send a job now. Users take turns. Among one user's
// jobs higher priority goes first, then tasks take turns, then first come. It is filled once for a
// run of jobs, so the cost of each does not grow with the lanes.
#pragma once

#include <algorithm>

#include "parts/lanes.hpp"

namespace jobmill::engine {

class Rota {
 public:
  // Fill it with add(), and then call start().
  void add(const Job& first_of_lane) {
    Seat& seat = *first_of_lane.lane->seat;
    if (seat.bids.empty()) seats_.push_back(&seat);
    bid(first_of_lane);
  }

  void start() { std::ranges::make_heap(seats_, comes_later); }

  // Null at the end. Call pass_on() next.
  Lane* take() {
    if (seats_.empty()) return nullptr;
    std::ranges::pop_heap(seats_, comes_later);
    std::vector<Seat::Bid>& bids = seats_.back()->bids;
    std::ranges::pop_heap(bids, std::greater(), &Seat::Bid::rank);
    Lane* lane = bids.back().lane;
    bids.pop_back();
    return lane;
  }

  // `next` is what the lane that was taken can send now, or null.
  void pass_on(const Job* next) {
    if (next != nullptr) bid(*next);
    if (seats_.back()->bids.empty()) {
      seats_.pop_back();
    } else {
      std::ranges::push_heap(seats_, comes_later);
    }
  }

  void clear() {
    for (Seat* seat : seats_) seat->bids.clear();
    seats_.clear();
  }

 private:
  static void bid(const Job& job) {
    std::vector<Seat::Bid>& bids = job.lane->seat->bids;
    bids.push_back({{-std::int64_t{job.priority}, job.lane->turn, job.serial}, job.lane});
    std::ranges::push_heap(bids, std::greater(), &Seat::Bid::rank);
  }

  static bool comes_later(const Seat* seat, const Seat* other) {
    if (seat->turn != other->turn) return seat->turn > other->turn;
    return seat->bids.front().rank > other->bids.front().rank;
  }

  std::vector<Seat*> seats_;
};

}  // namespace jobmill::engine
