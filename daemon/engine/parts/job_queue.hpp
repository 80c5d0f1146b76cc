// Jobs in order: higher priority first, then first come. One that is put back finds its old place.
#pragma once

#include "parts/job.hpp"

namespace jobmill::engine {

class JobQueue {
 public:
  bool empty() const { return jobs_.empty(); }
  Job& front() { return *jobs_.begin(); }
  const Job& front() const { return *jobs_.begin(); }
  Job& back() { return *jobs_.rbegin(); }

  // Either may also be a Place.
  static bool is_ahead(const auto& job, const auto& other) {
    return job.priority != other.priority ? job.priority > other.priority
                                          : job.serial < other.serial;
  }

  void push(Job& job) {
    job.queue = this;
    if (empty()) {
      jobs_.push_back(job);
    } else if (is_ahead(back(), job)) {
      const Place earlier{job.priority, serial_to_fold_at(back().serial, job.serial)};
      if (earlier.serial != 0 && is_ahead(front(), earlier)) jobs_.lower_bound(earlier, Order());
      jobs_.push_back(job);
    } else {
      jobs_.insert(job);
    }
  }

  void remove(Job& job) {
    jobs_.erase(jobs_.iterator_to(job));
    job.queue = nullptr;
  }

  // Visits the front, and the first job of each priority from the lowest up, within a bound.
  template <typename Visit>
  void for_each_oldest(Visit visit) {
    constexpr int kMostPriorities = 100;
    auto next = jobs_.end();
    for (int seen = 0; seen < kMostPriorities && next != jobs_.begin(); ++seen) {
      next = jobs_.lower_bound(Place{std::prev(next)->priority, 0}, Order());
      visit(*next);
    }
    if (!empty()) visit(front());
  }

 private:
  struct Place {
    std::int32_t priority;
    Serial serial;
  };

  struct Order {
    bool operator()(const auto& left, const auto& right) const { return is_ahead(left, right); }
  };

  intrusive::splay_set<Job, intrusive::member_hook<Job, TreeHook, &Job::queue_hook>,
                       intrusive::compare<Order>, intrusive::constant_time_size<false>>
      jobs_;
};

}  // namespace jobmill::engine
