#include "protocol/json_text.hpp"

#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace jobmill::protocol {
namespace {

using json_scan::Fault;

bool is_utf8_by_simdjson(std::string_view text) {
  return simdjson::validate_utf8(text.data(), text.size());
}

// As in 01 or 1x, where a valid number is followed by what cannot follow any value.
bool is_inside_a_number(std::string_view text, std::size_t offset) {
  constexpr std::string_view kSeparators = ",:[]{} \t\r\n";
  if (offset == 0 || offset >= text.size()) return false;
  const bool follows_digit = text[offset - 1] >= '0' && text[offset - 1] <= '9';
  return follows_digit && !kSeparators.contains(text[offset]);
}

const char* describe(const json_scan::Invalid& invalid, std::string_view text) {
  if (invalid.fault == Fault::kOpenString) return "a string is not closed";
  if (invalid.fault == Fault::kControlCharacter) {
    return "a string holds a control character that is not escaped";
  }
  if (!is_utf8_by_simdjson(text)) {
    return R"(it is not UTF-8; send other bytes as {"$bytes": "base64"})";
  }
  if (invalid.fault == Fault::kUnknownEscape || invalid.fault == Fault::kNoHexDigits ||
      invalid.fault == Fault::kHalfSurrogate) {
    return "a string has a wrong escape";
  }
  if (invalid.fault == Fault::kNoDigit || is_inside_a_number(text, invalid.offset)) {
    return "a number is malformed";
  }
  if (trimmed(text).empty()) return "it is empty";
  return "a value, comma, colon or bracket is missing or out of place";
}

[[noreturn]] void refuse(const json_scan::Invalid& invalid, std::string_view text, int max_depth) {
  if (invalid.fault == Fault::kTooDeep) {
    throw Error(Reason::kTooLarge, fmt::format("the JSON nests deeper than {} levels", max_depth));
  }
  if (invalid.fault == Fault::kTooLong) throw Error(Reason::kTooLarge, "the JSON is too long");
  throw Error(Reason::kParse, std::string("invalid JSON: ") + describe(invalid, text));
}

}  // namespace

std::string on_one_line(std::string_view json) {
  std::string text(json);
  std::ranges::replace(text, '\n', ' ');
  return text;
}

JsonReader::JsonReader(int max_depth) : rules_{max_depth, is_utf8_by_simdjson} {}

void JsonReader::check_padded(std::string_view text) {
  try {
    json_scan::check(text, rules_);
  } catch (const json_scan::Invalid& invalid) {
    refuse(invalid, text, rules_.max_depth);
  }
}

JsonValue JsonReader::read_padded(std::string_view text) {
  try {
    json_scan::scan(text, rules_, tokens_);
  } catch (const json_scan::Invalid& invalid) {
    refuse(invalid, text, rules_.max_depth);
  }
  if (!unescaped_.empty()) unescaped_.clear();
  text_ = text.data();
  return {this, tokens_.data()};
}

JsonValue JsonReader::read(std::string_view text) { return read_padded(copy_.assign(text)); }

void JsonReader::shrink() {
  std::vector<json_scan::Token>().swap(tokens_);
  std::string().swap(copy_);
  unescaped_.clear();
}

JsonValue JsonValue::operator[](std::string_view name) const {
  JsonValue found;
  if (!is_object()) return found;
  for_each_member([&](std::string_view key, JsonValue value) {
    if (key == name) found = value;
  });
  return found;
}

}  // namespace jobmill::protocol
