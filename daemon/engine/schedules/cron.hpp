// Five-field cron expressions or `@every`, and the times at which they fire.
#pragma once

#include <bitset>
#include <optional>
#include <string_view>

#include "base/clock.hpp"
#include "schedules/zone.hpp"

namespace jobmill::schedules {

class Cron {
 public:
  // Throws Error, also for a date that never comes.
  explicit Cron(std::string_view text);

  // The first time after `time`. When clocks change, an expression for every hour follows real
  // time. Any other fires once: at the change if its time is skipped, or the first time round.
  WallTime next_after(WallTime time, const Zone& zone) const;

  // Whether it says "every so often", as */5 does, and not "at these times of day".
  bool is_periodic() const { return is_periodic_; }

 private:
  using Field = std::bitset<64>;

  void read_fields(std::string_view expression, std::string_view as_written);
  bool matches(std::chrono::sys_days day) const;
  WallTime first_in(std::chrono::sys_days day, WallTime after, const Zone& zone) const;

  std::optional<std::chrono::seconds> interval_;  // in place of the fields
  Field minutes_;
  Field hours_;
  Field days_;
  Field months_;
  Field weekdays_;
  bool either_day_ = false;  // both day fields are restricted, so one match is enough
  bool is_periodic_ = false;
};

}  // namespace jobmill::schedules
