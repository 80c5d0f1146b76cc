#include "settings/env_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <jobmill/bytes.hpp>

#include "base/error.hpp"
#include "base/text.hpp"

namespace jobmill::settings {
namespace {

class EnvFileReader {
 public:
  EnvFileReader(std::string_view text, const std::string& file)
      : text_(replaced(without_byte_order_mark(text), "\r\n", "\n")), file_(file) {}

  Environment read() {
    check_text();
    Environment environment;
    while (skip(" \t\n")) {
      entry_start_ = place_;
      if (peek() == '#' || peek() == ';') {
        place_ = end_of_line();
        continue;
      }
      const std::string name = take_name();
      skip(" \t");
      std::string value = peek() == '"' || peek() == '\'' ? take_quoted() : take_bare();
      if (!is_utf8(value)) refuse("the value is not UTF-8; save the file as UTF-8");
      environment[name] = std::move(value);
    }
    return environment;
  }

 private:
  [[noreturn]] void refuse(std::string_view cause) const {
    const auto line = 1 + std::ranges::count(std::string_view(text_).substr(0, entry_start_), '\n');
    throw Error(fmt::format("{}:{}: {}", file_, line, cause));
  }

  void check_text() {
    entry_start_ = text_.find('\0');
    if (entry_start_ != std::string::npos) refuse("it holds a NUL byte; save the file as UTF-8");
    entry_start_ = text_.find('\r');
    if (entry_start_ != std::string::npos) refuse(kLinesEndWithCr);
  }

  bool at_end() const { return place_ >= text_.size(); }
  char peek() const { return at_end() ? '\n' : text_[place_]; }
  std::size_t end_of_line() const { return std::min(text_.find('\n', place_), text_.size()); }

  char take() {
    const char next = peek();
    ++place_;
    return next;
  }

  // False at the end of the text.
  bool skip(const char* characters) {
    place_ = std::min(text_.find_first_not_of(characters, place_), text_.size());
    return !at_end();
  }

  std::string take_name() {
    constexpr std::string_view kExport = "export";
    const auto line = std::string_view(text_).substr(place_, end_of_line() - place_);
    const std::size_t equals = line.find('=');
    std::string_view name = trimmed(line.substr(0, equals));
    const bool is_exported =
        name.substr(0, name.find_first_of(" \t")) == kExport && name != kExport;
    if (is_exported) name = trimmed(name.substr(kExport.size()));
    if (equals == std::string_view::npos || !is_variable_name(name)) refuse("expected NAME=value");
    place_ += equals + 1;
    return std::string(name);
  }

  // A backslash keeps the next character, or joins the next line. Blanks at the end are dropped.
  std::string take_bare() {
    std::string value;
    std::size_t length = 0;
    while (peek() != '\n') {
      const char next = take();
      if (next == '#' && length < value.size()) {
        refuse("put the comment on its own line, or all after = in quotes");
      }
      if (next != '\\') {
        value += next;
      } else if (const char escaped = take(); escaped != '\n') {
        value += escaped;
      }
      if (next != ' ' && next != '\t') length = value.size();
    }
    return value.substr(0, length);
  }

  // It may span lines. Only between double quotes does a backslash escape, and only as in a shell.
  std::string take_quoted() {
    constexpr std::string_view kEscaped = "\"\\`$";
    const char quote = take();
    std::string value;
    for (char next = take(); next != quote; next = take()) {
      if (at_end()) refuse("a quote is not closed");
      const bool may_escape = quote == '"' && next == '\\';
      if (may_escape && peek() == '\n') {
        take();
      } else if (may_escape && kEscaped.contains(peek())) {
        value += take();
      } else {
        value += next;
      }
    }
    skip(" \t");
    if (peek() != '\n') refuse("text follows the closing quote, or a quote is not closed");
    return value;
  }

  const std::string text_;
  const std::string& file_;
  std::size_t place_ = 0;
  std::size_t entry_start_ = 0;
};

}  // namespace

bool is_variable_name(std::string_view name) {
  const auto is_allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_';
  };
  return !name.empty() && std::ranges::all_of(name, is_allowed);
}

Environment parse_env_file(std::string_view text, const std::string& file) {
  return EnvFileReader(text, file).read();
}

}  // namespace jobmill::settings
