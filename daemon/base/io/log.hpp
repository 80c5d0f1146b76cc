// The daemon's log, on stderr. Whatever a message holds, it is one line of text.
#pragma once

#include <fmt/core.h>

#include <string>

#include "base/clock.hpp"

namespace jobmill::log {

enum class Level { kDebug, kInfo, kWarning, kError };

// Under journald, lines carry their priority and no time.
void configure(const std::string& level, bool json);

// In JSON logs these are members of their own.
struct Subject {
  std::string_view task;
  std::string_view request_id;
};

void write(Level level, std::string_view message, Subject subject = {});

// Waits briefly for the lines to be written, and says if they were. Nothing may be logged after it.
bool flush();

template <typename... Values>
void info(fmt::format_string<Values...> format, Values&&... values) {
  write(Level::kInfo, fmt::format(format, std::forward<Values>(values)...));
}

template <typename... Values>
void warn(fmt::format_string<Values...> format, Values&&... values) {
  write(Level::kWarning, fmt::format(format, std::forward<Values>(values)...));
}

template <typename... Values>
void error(fmt::format_string<Values...> format, Values&&... values) {
  write(Level::kError, fmt::format(format, std::forward<Values>(values)...));
}

// Keeps one source of lines from flooding the log.
class Throttle {
 public:
  explicit Throttle(double burst = 100, double each_second = 10)
      : burst_(burst), each_second_(each_second), allowance_(burst) {}

  // For a line that is costly to make. False counts as a line that did not get through.
  bool has_room();

  // The next line that gets through says how many did not.
  void write(Level level, std::string_view message, Subject subject = {});

 private:
  double burst_;
  double each_second_;
  double allowance_;
  Instant last_ = Clock::now();
  std::size_t dropped_ = 0;
};

}  // namespace jobmill::log
