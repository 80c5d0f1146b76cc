#include "base/text.hpp"

#include <algorithm>
#include <jobmill/bytes.hpp>
#include <numeric>

namespace jobmill {
namespace {

constexpr std::size_t kLongestShownName = 100;

bool is_control(std::string_view character) {
  const auto first = static_cast<unsigned char>(character[0]);
  if (first == 0xc2) return static_cast<unsigned char>(character[1]) < 0xa0;
  return first < 0x20 || first == 0x7f;
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t column = 1; column < row.size(); ++column) {
      const std::size_t replaced = diagonal + (letter == to[column - 1] ? 0 : 1);
      diagonal = row[column];
      row[column] = std::min({replaced, row[column] + 1, row[column - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    std::size_t length = utf8_character_length(text);
    if (length > 0 && !is_control(text)) {
      shown += text.substr(0, length);
    } else {
      length = 1;
      shown += text[0] == '\n' ? "\\n" : escaped_byte(text[0]);
    }
    text.remove_prefix(length);
  }
  return shown;
}

std::string quoted_name(std::string_view text) {
  const char* end = text.size() > kLongestShownName ? "...'" : "'";
  return "'" + printable(text.substr(0, kLongestShownName)) + end;
}

std::string suggestion(std::string_view typed, const std::vector<std::string>& names) {
  typed = typed.substr(0, kLongestShownName);
  const std::string* nearest = nullptr;
  std::size_t least = std::max<std::size_t>(2, typed.size() / 2) + 1;
  for (const std::string& name : names) {
    const std::size_t distance = edit_distance(typed, name);
    if (distance < least) {
      least = distance;
      nearest = &name;
    }
  }
  return nearest != nullptr ? "; did you mean " + quoted_name(*nearest) + "?" : "";
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::string replaced(std::string_view text, std::string_view mark, std::string_view value) {
  std::string filled;
  for (std::size_t at = 0; (at = text.find(mark)) != std::string_view::npos;) {
    filled.append(text.substr(0, at)).append(value);
    text.remove_prefix(at + mark.size());
  }
  return filled.append(text);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (true) {
    const std::size_t end = text.find(separator);
    parts.push_back(text.substr(0, end));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + 1);
  }
}

}  // namespace jobmill
