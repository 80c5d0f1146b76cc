// Times as text, for the protocol, the log and the command line.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/clock.hpp"

namespace jobmill {

enum class TimeDigits { kMilliseconds = 3, kMicroseconds = 6 };

// In UTC, as 2030-01-31T12:00:00.000000Z.
std::string format_rfc3339(WallTime time, TimeDigits digits = TimeDigits::kMicroseconds);

// It also takes what other programs commonly write: a space for the T, a field without its leading
// zero, and an offset as +0100 or +01. What is finer than a microsecond is dropped, and a leap
// second is read as the start of the next minute.
std::optional<WallTime> parse_rfc3339(std::string_view text);

}  // namespace jobmill
