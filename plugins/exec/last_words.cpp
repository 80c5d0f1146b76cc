#include "last_words.hpp"

#include <jobmill/bytes.hpp>

#include "base/text.hpp"

namespace jobmill::exec {
namespace {

constexpr std::size_t kMostKept = 16'000;
constexpr std::size_t kLongestLine = 500;
constexpr std::size_t kLongestContext = 1000;

// Drops a terminal's sequences for colour and the like, each from ESC [ to a letter.
std::string without_colours(std::string_view text) {
  std::string plain;
  for (std::size_t start = 0; (start = text.find("\x1b[")) != std::string_view::npos;) {
    plain += text.substr(0, start);
    const std::size_t last = text.find_first_not_of("0123456789;?", start + 2);
    text = last == std::string_view::npos ? "" : text.substr(last + 1);
  }
  return plain.append(text);
}

}  // namespace

void LastWords::add(std::string_view bytes) {
  kept_ += bytes;
  kept_.erase(0, kept_.size() - std::min(kept_.size(), kMostKept));
}

std::string LastWords::last_line() const {
  const std::string plain = without_colours(kept_);
  const std::string_view text = trimmed(plain);
  const std::string_view line = trimmed(text.substr(text.find_last_of("\r\n") + 1));
  if (line.size() <= kLongestLine) return std::string(line);
  const std::string_view start = line.substr(0, kLongestLine);
  return std::string(is_utf8(line) ? start.substr(0, utf8_prefix_length(start)) : start) + "...";
}

std::string LastWords::context() const {
  const std::string plain = without_colours(kept_);
  std::string_view text = trimmed(plain);
  if (text.size() > kLongestContext) {
    const std::size_t line_end = text.find('\n', text.size() - kLongestContext);
    text = line_end == std::string_view::npos ? "" : text.substr(line_end + 1);
  }
  return text.contains('\n') ? replaced(text, "\r\n", "\n") : "";
}

}  // namespace jobmill::exec
