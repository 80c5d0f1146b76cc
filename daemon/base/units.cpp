#include "base/units.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <optional>
#include <span>

#include "base/error.hpp"
#include "base/text.hpp"

namespace jobmill {
namespace {

struct Unit {
  std::string_view name;
  double scale;
};

constexpr std::array<Unit, 7> kTimeUnits{
    {{"us", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}, {"", 1}}};
constexpr std::size_t kShownTimeUnits = 6;
constexpr std::array<Unit, 10> kSizeUnits{{{"B", 1},
                                           {"KiB", kKiB},
                                           {"MiB", kMiB},
                                           {"GiB", kGiB},
                                           {"TiB", 1024.0 * kGiB},
                                           {"kB", 1e3},
                                           {"MB", 1e6},
                                           {"GB", 1e9},
                                           {"TB", 1e12},
                                           {"", 1}}};
constexpr std::size_t kShownSizeUnits = 5;
constexpr double kLargestSize = 1e18;

std::optional<double> parse_scaled(std::string_view text, std::span<const Unit> units,
                                   double limit) {
  double number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc()) return std::nullopt;
  const auto unit = std::ranges::find(units, trimmed({rest, text.end()}), &Unit::name);
  if (unit == units.end()) return std::nullopt;
  const double value = number * unit->scale;
  return value >= 0 && value <= limit ? std::optional(value) : std::nullopt;
}

std::string format_scaled(double value, std::span<const Unit> units) {
  Unit best = units.front();
  for (const Unit& unit : units) {
    if (value >= unit.scale) best = unit;
  }
  const double number = value / best.scale;
  std::array<char, 32> digits{};
  std::snprintf(digits.data(), digits.size(), number < 100 ? "%.3g" : "%.0f", number);
  return digits.data() + std::string(best.name);
}

}  // namespace

Duration parse_duration(std::string_view text) {
  const auto seconds = parse_scaled(text, kTimeUnits, to_seconds(kLongestDuration));
  if (!seconds) {
    throw Error(quoted_name(text) + " is not a duration; write 500ms, 30s, 5m, 2h or 7d");
  }
  return from_seconds(*seconds);
}

std::size_t parse_size(std::string_view text) {
  const auto bytes = parse_scaled(text, kSizeUnits, kLargestSize);
  if (!bytes) throw Error(quoted_name(text) + " is not a size; write 4096, 64KiB, 64MiB or 1GiB");
  const bool has_no_multiple = text.find_first_of("kKMGT") == std::string_view::npos;
  if (has_no_multiple && *bytes != std::floor(*bytes)) {
    throw Error(quoted_name(text) + " is no whole number of bytes; add a unit, as in 1.5GiB");
  }
  return static_cast<std::size_t>(*bytes);
}

std::size_t parse_count(std::string_view text) {
  std::size_t count = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc() || rest != text.end()) {
    throw Error(quoted_name(text) + " is not a whole number of 0 or more");
  }
  return count;
}

long parse_integer(std::string_view text) {
  long number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || rest != text.end()) {
    throw Error(quoted_name(text) + " is not a whole number");
  }
  return number;
}

double parse_number(std::string_view text) {
  double number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || rest != text.end() || !std::isfinite(number)) {
    throw Error(quoted_name(text) + " is not a number");
  }
  return number;
}

std::string format_duration(Duration duration) {
  if (duration == Duration::zero()) return "0s";
  return format_scaled(to_seconds(duration), std::span(kTimeUnits).first(kShownTimeUnits));
}

std::string format_size(std::size_t bytes) {
  return format_scaled(static_cast<double>(bytes), std::span(kSizeUnits).first(kShownSizeUnits));
}

}  // namespace jobmill
