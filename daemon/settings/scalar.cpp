#include "settings/scalar.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>

#include "base/error.hpp"
#include "base/text.hpp"

namespace jobmill::settings {
namespace {

bool is_one_of(std::string_view text, std::string_view words) {
  return std::ranges::contains(split(words, ' '), text);
}

std::string_view take_any(std::string_view& text, const char* characters, std::size_t most) {
  const auto taken = text.substr(0, std::min(text.find_first_not_of(characters), most));
  text.remove_prefix(taken.size());
  return taken;
}

std::string_view take_digits(std::string_view& text) {
  return take_any(text, "0123456789", text.size());
}

std::optional<std::string> prefixed_integer_json(std::string_view text, int base) {
  std::uint64_t number = 0;
  const auto [rest, error] = std::from_chars(text.begin() + 2, text.end(), number, base);
  if (rest != text.end() || error == std::errc::invalid_argument) return std::nullopt;
  if (error != std::errc()) throw Error(quoted_name(text) + " is too large; put text in quotes");
  return std::to_string(number);
}

std::optional<std::string> decimal_json(const std::string_view text) {
  std::string_view rest = text;
  const std::string_view sign = take_any(rest, "+-", 1);
  if (is_one_of(rest, ".inf .Inf .INF .nan .NaN .NAN")) {
    throw Error("JSON has no number " + quoted_name(text));
  }
  const std::string_view whole = take_digits(rest);
  const bool has_point = !take_any(rest, ".", 1).empty();
  const std::string_view fraction = take_digits(rest);
  const std::string_view exponent = rest;
  if (!take_any(rest, "eE", 1).empty()) {
    take_any(rest, "+-", 1);
    if (take_digits(rest).empty()) return std::nullopt;
  }
  if (!rest.empty() || (whole.empty() && fraction.empty())) return std::nullopt;
  if (whole.size() > 1 && whole.front() == '0') {
    throw Error(quoted_name(text) + " starts with 0; put text in quotes, or drop the 0");
  }

  std::string json(sign == "-" ? sign : "");
  json += whole.empty() ? "0" : whole;
  if (has_point) json.append(".").append(fraction.empty() ? "0" : fraction);
  return json.append(exponent);
}

}  // namespace

std::optional<std::string> plain_scalar_json(const std::string& text) {
  if (is_one_of(text, "true True TRUE")) return "true";
  if (is_one_of(text, "false False FALSE")) return "false";
  if (text.starts_with("0x")) return prefixed_integer_json(text, 16);
  if (text.starts_with("0o")) return prefixed_integer_json(text, 8);
  return decimal_json(text);
}

}  // namespace jobmill::settings
