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

  static bool is_ahead(const Job& job, const Job& other) { return Order()(job, other); }

  void push(Job& job) {
    job.queue = this;
    if (empty() || Order()(*jobs_.rbegin(), job)) {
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
      next = jobs_.lower_bound(std::prev(next)->priority, Order());
      visit(*next);
    }
    if (!empty()) visit(front());
  }

 private:
  struct Order {
    bool operator()(const Job& left, const Job& right) const {
      return left.priority != right.priority ? left.priority > right.priority
                                             : left.serial < right.serial;
    }
    bool operator()(const Job& job, std::int32_t priority) const { return job.priority > priority; }
    bool operator()(std::int32_t priority, const Job& job) const { return priority > job.priority; }
  };

  intrusive::splay_set<Job, intrusive::member_hook<Job, TreeHook, &Job::queue_hook>,
                       intrusive::compare<Order>, intrusive::constant_time_size<false>>
      jobs_;
};

}  // namespace jobmill::engine
