// A time zone: one from tzdata by name, or the system's.
#pragma once

#include <cctz/time_zone.h>

#include <optional>
#include <string>

#include "base/clock.hpp"

namespace jobmill::schedules {

class Zone {
 public:
  // These throw Error for a zone that does not exist.
  static Zone named(const std::string& name);
  // The one that `date` would use, from TZ or /etc/localtime. It follows changes to that file.
  static Zone of_system();

  const std::string& name() const { return name_; }
  bool can_change() const { return !from_tzdata_; }

  // How far its clocks are ahead of UTC.
  std::chrono::seconds offset_at(std::chrono::sys_seconds time) const;

 private:
  Zone(std::string name, std::optional<cctz::time_zone> from_tzdata)
      : name_(std::move(name)), from_tzdata_(from_tzdata) {}

  std::string name_;
  std::optional<cctz::time_zone> from_tzdata_;
};

}  // namespace jobmill::schedules
