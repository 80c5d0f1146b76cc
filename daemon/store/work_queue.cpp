#include "store/work_queue.hpp"

namespace jobmill::store {

void WorkQueue::add_urgent(Work work) {
  {
    const std::scoped_lock lock(mutex_);
    urgent_.push_back({++last_number_, std::move(work)});
  }
  work_came_.notify_one();
}

void WorkQueue::add_read(Party party, Work work) {
  {
    const std::scoped_lock lock(mutex_);
    reads_[party].push_back({++last_number_, std::move(work)});
  }
  work_came_.notify_one();
}

void WorkQueue::stop() {
  {
    const std::scoped_lock lock(mutex_);
    is_stopped_ = true;
  }
  work_came_.notify_one();
}

bool WorkQueue::wait_for_work(Instant deadline) {
  std::unique_lock lock(mutex_);
  const auto has_work = [this] { return !urgent_.empty() || !reads_.empty(); };
  const auto must_wake = [&] { return has_work() || is_stopped_; };
  if (deadline == Instant::max()) {
    work_came_.wait(lock, must_wake);
  } else if (deadline > Clock::now()) {
    work_came_.wait_until(lock, deadline, must_wake);
  }
  return has_work() || !is_stopped_;
}

Work WorkQueue::take_urgent() {
  const std::scoped_lock lock(mutex_);
  if (urgent_.empty()) return {};
  Work work = std::move(urgent_.front().work);
  urgent_.pop_front();
  return work;
}

Work WorkQueue::take_read() {
  const std::scoped_lock lock(mutex_);
  if (reads_.empty()) return {};
  auto next = reads_.upper_bound(last_served_);
  if (next == reads_.end()) next = reads_.begin();
  auto& [party, entries] = *next;
  if (!urgent_.empty() && urgent_.front().number < entries.front().number) return {};
  last_served_ = party;
  Work work = std::move(entries.front().work);
  entries.pop_front();
  if (entries.empty()) reads_.erase(next);
  return work;
}

bool WorkQueue::has_urgent() {
  const std::scoped_lock lock(mutex_);
  return !urgent_.empty();
}

}  // namespace jobmill::store
