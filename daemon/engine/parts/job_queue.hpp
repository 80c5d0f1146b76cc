// Jobs in order: higher priority first, then by round, then first come. One that is put back finds
// its old place.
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
    if (job.priority != other.priority) return job.priority > other.priority;
    return job.round != other.round ? is_earlier(job.round, other.round)
                                    : job.serial < other.serial;
  }

  // The same, whatever their rounds.
  static bool came_first(const Job& job, const Job& other) {
    return is_ahead(Place{job.priority, 0, job.serial}, Place{other.priority, 0, other.serial});
  }

  // Null if no job has this priority.
  Job* first_with(std::int32_t priority) {
    auto found = jobs_.begin();
    if (!empty() && found->priority > priority) found = jobs_.lower_bound(priority, IsHigher());
    return found != jobs_.end() && found->priority == priority ? &*found : nullptr;
  }

  void push(Job& job) {
    job.queue = this;
    if (empty()) {
      jobs_.push_back(job);
    } else if (is_ahead(back(), job)) {
      if (const Serial earlier = serial_to_fold_at(back().serial, job.serial)) {
        fold_at(earlier, job);
      }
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
      next = jobs_.lower_bound(std::prev(next)->priority, IsHigher());
      visit(*next);
    }
    if (!empty()) visit(front());
  }

 private:
  struct Place {
    std::int32_t priority;
    Round round;
    Serial serial;
  };

  struct IsHigher {
    bool operator()(const Job& job, std::int32_t priority) const { return job.priority > priority; }
    bool operator()(std::int32_t priority, const Job& job) const { return priority > job.priority; }
  };

  struct Order {
    bool operator()(const auto& left, const auto& right) const { return is_ahead(left, right); }
  };

  // Searches about where that serial is. Rounds are taken to rise evenly with serials.
  void fold_at(Serial earlier, const Job& last) {
    const Job& first = front();
    if (earlier <= first.serial || earlier >= last.serial) return;
    const double part = static_cast<double>(last.serial - earlier) /
                        static_cast<double>(last.serial - first.serial);
    const auto rounds_back = static_cast<Round>(part * (last.round - first.round));
    jobs_.lower_bound(Place{last.priority, last.round - rounds_back, earlier}, Order());
  }

  intrusive::splay_set<Job, intrusive::member_hook<Job, TreeHook, &Job::queue_hook>,
                       intrusive::compare<Order>, intrusive::constant_time_size<false>>
      jobs_;
};

}  // namespace jobmill::engine
