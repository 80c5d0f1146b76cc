#include <algorithm>
#include <charconv>
#include <jobmill/json.hpp>
#include <jobmill/json_view.hpp>

#include "base/json_scan.hpp"

namespace jobmill::client {
namespace {

// In valid JSON, the only characters up to the space are white space.
bool is_blank(char character) { return static_cast<unsigned char>(character) <= ' '; }

// Drops one mark, such as a brace, colon or comma, with the white space around it.
void drop_mark(std::string_view& text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  if (!text.empty()) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
}

std::size_t closing_quote(std::string_view text, std::size_t opening) {
  for (std::size_t at = opening; (at = text.find('"', at + 1)) != std::string_view::npos;) {
    std::size_t before = at - 1;
    while (text[before] == '\\') --before;
    if ((at - before) % 2 == 1) return at;
  }
  return text.size() - 1;
}

std::size_t value_length(std::string_view text) {
  int depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char character = text[at];
    if (character == '"') {
      at = closing_quote(text, at);
      if (depth == 0) return at + 1;
    } else if (character == '{' || character == '[') {
      ++depth;
    } else if (character == '}' || character == ']') {
      if (depth == 0) return at;
      if (--depth == 0) return at + 1;
    } else if (depth == 0 && (character == ',' || is_blank(character))) {
      return at;
    }
  }
  return text.size();
}

std::string_view take_value(std::string_view& text) {
  const std::string_view value = text.substr(0, value_length(text));
  text.remove_prefix(value.size());
  return value;
}

}  // namespace

bool JsonMembers::next() {
  drop_mark(rest_);
  if (rest_.size() < 2 || rest_.front() != '"') return false;
  const std::string_view quoted = take_value(rest_);
  key_ = quoted.substr(1, quoted.size() - 2);
  drop_mark(rest_);
  value_ = JsonView(take_value(rest_));
  return true;
}

JsonView JsonView::operator[](std::string_view key) const {
  for (JsonMembers members(*this); members.next();) {
    if (members.key() == key) return members.value();
  }
  return {};
}

std::vector<JsonView> JsonView::elements() const {
  std::vector<JsonView> found;
  std::string_view rest = text_.starts_with('[') ? text_ : "";
  for (drop_mark(rest); !rest.empty() && rest.front() != ']'; drop_mark(rest)) {
    found.emplace_back(take_value(rest));
  }
  return found;
}

std::string JsonView::string() const {
  if (is_string()) return json_scan::unescape(text_);
  if (const JsonView base64 = (*this)["$bytes"]; base64.is_string()) {
    return decode_base64(base64.string());
  }
  return std::string(*this ? text_ : "");
}

double JsonView::number() const {
  double value = 0;
  std::from_chars(text_.begin(), text_.end(), value);
  return value;
}

nlohmann::json JsonView::parse() const {
  return text_.empty() ? nlohmann::json() : nlohmann::json::parse(text_);
}

}  // namespace jobmill::client
