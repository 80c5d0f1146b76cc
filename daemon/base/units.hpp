// Durations, sizes and counts as people write them. The parsers throw Error.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/clock.hpp"

namespace jobmill {

inline constexpr std::size_t kKiB = 1024;
inline constexpr std::size_t kMiB = 1024 * kKiB;
inline constexpr std::size_t kGiB = 1024 * kMiB;

// The protocol's limits on one line, and so on arguments, a result or one piece of output.
inline constexpr std::size_t kMaxLineBytes = 16 * kMiB;
inline constexpr int kMaxDepth = 256;

Duration parse_duration(std::string_view text);  // 500ms, 30s, 5m, 2h, 7d, or bare seconds
std::size_t parse_size(std::string_view text);   // 64MiB, 10kB, or bare bytes
std::size_t parse_count(std::string_view text);
long parse_integer(std::string_view text);
double parse_number(std::string_view text);  // a finite one

std::string format_duration(Duration duration);  // three digits at most: 1.5s, 12m
std::string format_size(std::size_t bytes);

}  // namespace jobmill
