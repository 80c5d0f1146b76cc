// Helpers for showing users' text in messages, logs and terminals, where it must stay text.
#pragma once

#include <cstring>
#include <string>
#include <string_view>
#include <vector>

namespace jobmill {

// As ==, but never a call of memcmp, however large the function around it.
template <std::size_t kSize>
[[gnu::always_inline]] inline bool is(std::string_view text, const char (&literal)[kSize]) {
  return text.size() == kSize - 1 && std::memcmp(&text.front(), literal, kSize - 1) == 0;
}

// Escapes control characters and bytes that are not UTF-8, as \n or \x1b.
std::string printable(std::string_view text);

// Printable, cut to a length that fits a message, in single quotes.
std::string quoted_name(std::string_view text);

// "; did you mean 'x'?" for the nearest name, or nothing if none is near.
std::string suggestion(std::string_view typed, const std::vector<std::string>& names);

template <typename Map>
std::vector<std::string> keys_of(const Map& map) {
  std::vector<std::string> keys;
  keys.reserve(map.size());
  for (const auto& entry : map) keys.emplace_back(entry.first);
  return keys;
}

inline constexpr std::string_view kLinesEndWithCr =
    "its lines end with CR alone; save it with LF or CRLF";

std::string_view without_byte_order_mark(std::string_view text);
inline std::string_view first_line(std::string_view text) {
  return text.substr(0, text.find('\n'));
}

std::string_view trimmed(std::string_view text);
std::string replaced(std::string_view text, std::string_view mark, std::string_view value);
std::vector<std::string_view> split(std::string_view text, char separator);

}  // namespace jobmill
