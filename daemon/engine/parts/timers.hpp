// Each job's one timer. Only a date follows the wall clock when that is stepped.
#pragma once

#include "parts/job.hpp"

namespace jobmill::engine {

struct Times {
  Instant now;
  WallTime wall;
};

class Timers {
 public:
  void set(Job& job, Alarm alarm, Instant time) {
    clear(job);
    job.details().timer = steady_.emplace_hint(steady_.end(), time, TimerEntry{&job, alarm});
  }

  void set(Job& job, Alarm alarm, WallTime date) {
    clear(job);
    job.details().timer = dates_.emplace(date, TimerEntry{&job, alarm});
  }

  void clear(Job& job) {
    if (!is_set(job)) return;
    auto& timer = job.rare->timer;
    if (const auto* entry = std::get_if<SteadyTimers::iterator>(&timer)) steady_.erase(*entry);
    if (const auto* entry = std::get_if<DateTimers::iterator>(&timer)) dates_.erase(*entry);
    timer = std::monostate();
  }

  static bool is_set(const Job& job) {
    return job.rare && !std::holds_alternative<std::monostate>(job.rare->timer);
  }

  // Clears one timer that is due, and gives it.
  std::optional<TimerEntry> take_due(const Times& time) {
    std::optional<TimerEntry> due;
    if (next_deadline() <= time.now) {
      due = steady_.begin()->second;
    } else if (next_date() <= time.wall) {
      due = dates_.begin()->second;
    }
    if (due) clear(*due->job);
    return due;
  }

  Instant next_deadline() const {
    return steady_.empty() ? Instant::max() : steady_.begin()->first;
  }
  WallTime next_date() const { return dates_.empty() ? WallTime::max() : dates_.begin()->first; }
  std::size_t size() const { return steady_.size() + dates_.size(); }

 private:
  SteadyTimers steady_;
  DateTimers dates_;
};

}  // namespace jobmill::engine
