// Five-field cron expressions, and the times at which they fire.
#pragma once

#include <cctz/time_zone.h>

#include <bitset>
#include <string_view>

#include "base/clock.hpp"

namespace jobmill::schedules {

class Cron {
 public:
  // Throws Error, also for a date that never comes.
  explicit Cron(std::string_view text);

  // The first time after `time`. When clocks change, an expression for every hour follows real
  // time. Any other fires once: at the change if its time is skipped, or the first time round.
  WallTime next_after(WallTime time, const cctz::time_zone& zone) const;

 private:
  using Field = std::bitset<64>;

  bool matches(cctz::civil_day day) const;
  WallTime first_in(cctz::civil_day day, WallTime after, const cctz::time_zone& zone) const;

  Field minutes_;
  Field hours_;
  Field days_;
  Field months_;
  Field weekdays_;
  bool either_day_ = false;  // both day fields are restricted, so one match is enough
};

}  // namespace jobmill::schedules
