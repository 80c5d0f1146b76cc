// Each job's one timer. Only a date or an expiry follows the wall clock when that is stepped. They
// are kept for each user, so that a million of one's that are due together do not make another's
// late.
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
    invariant(!is_on_wall_clock(alarm), "this alarm is for a time on the steady clock");
    insert(job, alarm, time.time_since_epoch().count());
  }

  void set_date(Job& job, WallTime date) {
    insert(job, Alarm::kDate, date.time_since_epoch().count());
  }

  void set_expiry(Job& job) {
    insert(job, Alarm::kExpiry, job.expiry().time_since_epoch().count());
  }

  void clear(Job& job) {
    if (!is_set(job)) return;
    Tree& tree = tree_of(job);
    tree.erase(tree.iterator_to(*job.rare));
    if (job.rare->alarm == Alarm::kBackoff) --job.lane->in_backoff;
    job.rare->alarm = Alarm::kNone;
  }

  static bool is_set(const Job& job) { return job.rare && job.rare->alarm != Alarm::kNone; }

  // Clears up to `most` of each user's timers that are due, and fires them.
  template <typename Fire>
  void fire_due(const Times& time, std::size_t most, Fire fire) {
    for (auto& [user, own] : by_user_) {
      for (std::size_t fired = 0; fired < most; ++fired) {
        const bool date_is_due = own.next_date() <= time.wall;
        if (!date_is_due && own.next_deadline() > time.now) break;
        const Details& first = date_is_due ? *own.dates.begin() : *own.steady.begin();
        const TimerEntry due{first.job, first.alarm};
        clear(*first.job);
        fire(due);
      }
    }
  }

  Instant next_deadline() const {
    Instant first = Instant::max();
    for (const auto& [user, own] : by_user_) first = std::min(first, own.next_deadline());
    return first;
  }

  WallTime next_date() const {
    WallTime first = WallTime::max();
    for (const auto& [user, own] : by_user_) first = std::min(first, own.next_date());
    return first;
  }

  std::size_t size() const {
    std::size_t count = 0;
    for (const auto& [user, own] : by_user_) count += own.steady.size() + own.dates.size();
    return count;
  }

 private:
  struct TicksOf {
    using type = std::int64_t;
    std::int64_t operator()(const Details& details) const { return details.timer_ticks; }
  };
  using Tree =
      intrusive::multiset<Details, intrusive::member_hook<Details, TimerHook, &Details::timer_hook>,
                          intrusive::key_of_value<TicksOf>>;

  struct Trees {
    Instant next_deadline() const {
      return steady.empty() ? Instant::max() : Instant(Duration(steady.begin()->timer_ticks));
    }
    WallTime next_date() const {
      if (dates.empty()) return WallTime::max();
      return WallTime(WallTime::duration(dates.begin()->timer_ticks));
    }

    Tree steady;
    Tree dates;
  };

  static bool is_on_wall_clock(Alarm alarm) {
    return alarm == Alarm::kDate || alarm == Alarm::kExpiry;
  }

  Tree& tree_of(const Job& job) {
    Trees& own = by_user_[job.lane->user.id];
    return is_on_wall_clock(job.rare->alarm) ? own.dates : own.steady;
  }

  void insert(Job& job, Alarm alarm, std::int64_t ticks) {
    clear(job);
    Details& details = job.details();
    details.alarm = alarm;
    details.timer_ticks = ticks;
    Tree& tree = tree_of(job);
    tree.insert(tree.end(), details);
    if (alarm == Alarm::kBackoff) ++job.lane->in_backoff;
  }

  std::map<UserId, Trees> by_user_;
};

}  // namespace jobmill::engine
