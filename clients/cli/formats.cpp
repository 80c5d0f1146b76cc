#include "cli/formats.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <ctime>

#include "base/rfc3339.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace jobmill::cli {

std::string format_amount(double amount) {
  const bool millions = amount >= 999'500;
  const bool thousands = !millions && amount >= 9'999.5;
  const double number = amount / (millions ? 1e6 : thousands ? 1e3 : 1);
  std::array<char, 32> digits{};
  std::snprintf(digits.data(), digits.size(), number < 99.95 ? "%.1f" : "%.0f", number);
  std::string text = digits.data();
  if (text.ends_with(".0")) text.resize(text.size() - 2);
  return text + (millions ? "M" : thousands ? "k" : "");
}

std::string format_counted(std::size_t count, const char* noun) {
  return std::to_string(count) + ' ' + noun + (count == 1 ? "" : "s");
}

std::string format_seconds(client::JsonView seconds) {
  return seconds.number() > 0 ? format_duration(from_seconds(seconds.number())) : "";
}

std::string format_bar(double fraction, std::size_t width) {
  fraction = std::clamp(fraction, 0.0, 1.0);
  const auto filled = static_cast<std::size_t>(fraction * static_cast<double>(width));
  std::string bar;
  for (std::size_t column = 0; column < width; ++column) bar += column < filled ? "█" : "░";
  return bar + ' ' + std::to_string(static_cast<int>(fraction * 100)) + '%';
}

std::string format_list(client::JsonView names) {
  std::string text;
  for (const auto name : names.elements()) text += (text.empty() ? "" : ", ") + name.string();
  return printable(text);
}

std::string format_age(client::JsonView time) {
  const auto then = parse_rfc3339(time.string());
  if (!then) return "";
  return format_duration(std::max<Duration>(wall_now() - *then, Duration::zero()));
}

std::string format_local_time(client::JsonView time) {
  const auto then = parse_rfc3339(time.string());
  if (!then) return time.string();
  const std::time_t seconds = std::chrono::system_clock::to_time_t(*then);
  std::tm fields{};
  ::localtime_r(&seconds, &fields);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%d %H:%M:%S", &fields)};
}

Cell state_cell(client::JsonView state) {
  const std::string name = state.string();
  if (name == "succeeded") return {name, Colour::kGreen};
  if (name == "failed") return {name, Colour::kRed};
  if (name == "running") return {name, Colour::kCyan};
  return {name, name == "cancelled" ? Colour::kYellow : Colour::kNone};
}

}  // namespace jobmill::cli
