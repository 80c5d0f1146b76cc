// Each job's one timer. Only a date follows the wall clock when that is stepped.
#pragma once

#include "parts/lanes.hpp"

namespace jobmill::engine {

struct Times {
  Instant now;
  WallTime wall;
};

struct TimerEntry {
  Job* job;
  Alarm alarm;
};

class Timers {
 public:
  void set(Job& job, Alarm alarm, Instant time) {
    invariant(alarm != Alarm::kDate, "a date is a time on the wall clock");
    insert(job, alarm, time.time_since_epoch().count());
  }

  void set_date(Job& job, WallTime date) {
    insert(job, Alarm::kDate, date.time_since_epoch().count());
  }

  void clear(Job& job) {
    if (!is_set(job)) return;
    Tree& tree = tree_for(job.rare->alarm);
    tree.erase(tree.iterator_to(*job.rare));
    if (job.rare->alarm == Alarm::kBackoff) --job.lane->in_backoff;
    job.rare->alarm = Alarm::kNone;
  }

  static bool is_set(const Job& job) { return job.rare && job.rare->alarm != Alarm::kNone; }

  // Clears one timer that is due, and gives it.
  std::optional<TimerEntry> take_due(const Times& time) {
    const bool date_is_due = next_date() <= time.wall;
    if (!date_is_due && next_deadline() > time.now) return std::nullopt;
    const Details& first = date_is_due ? *dates_.begin() : *steady_.begin();
    const TimerEntry due{&first.job, first.alarm};
    clear(first.job);
    return due;
  }

  Instant next_deadline() const {
    return steady_.empty() ? Instant::max() : Instant(Duration(steady_.begin()->timer_ticks));
  }
  WallTime next_date() const {
    if (dates_.empty()) return WallTime::max();
    return WallTime(WallTime::duration(dates_.begin()->timer_ticks));
  }
  std::size_t size() const { return steady_.size() + dates_.size(); }

 private:
  struct TicksOf {
    using type = std::int64_t;
    std::int64_t operator()(const Details& details) const { return details.timer_ticks; }
  };
  using Tree =
      intrusive::multiset<Details, intrusive::member_hook<Details, TimerHook, &Details::timer_hook>,
                          intrusive::key_of_value<TicksOf>>;

  Tree& tree_for(Alarm alarm) { return alarm == Alarm::kDate ? dates_ : steady_; }

  void insert(Job& job, Alarm alarm, std::int64_t ticks) {
    clear(job);
    Details& details = job.details();
    details.alarm = alarm;
    details.timer_ticks = ticks;
    Tree& tree = tree_for(alarm);
    tree.insert(tree.end(), details);
    if (alarm == Alarm::kBackoff) ++job.lane->in_backoff;
  }

  Tree steady_;
  Tree dates_;
};

}  // namespace jobmill::engine
