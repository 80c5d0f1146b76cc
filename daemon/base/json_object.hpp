// Writes a JSON object as text, so that arguments and values go in without being parsed.
#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <jobmill/bytes.hpp>
#include <string>

namespace jobmill {

inline std::string json_scalar(bool value) { return value ? "true" : "false"; }
std::string json_scalar(std::integral auto value) { return std::to_string(value); }

// The shortest digits that give the value back, with no exponent.
inline std::string json_scalar(double value) {
  constexpr std::size_t kLongestDouble = 330;
  std::array<char, kLongestDouble> digits;
  return {digits.data(),
          std::to_chars(digits.begin(), digits.end(), value, std::chars_format::fixed).ptr};
}

class JsonObject {
 public:
  JsonObject& raw(std::string_view name, std::string_view json) {
    start(name);
    text_ += json;
    return *this;
  }

  JsonObject& text(std::string_view name, std::string_view value) {
    start(name);
    append_json_string(text_, value);
    return *this;
  }

  // For a member of another object, whose name is JSON already.
  JsonObject& copy(std::string_view written_name, std::string_view json) {
    if (text_.size() > 1) text_ += ',';
    text_.append(written_name).append(":").append(json);
    return *this;
  }

  // A number or a boolean.
  template <typename Scalar>
  JsonObject& scalar(std::string_view name, Scalar value) {
    return raw(name, json_scalar(value));
  }

  JsonObject& text_if_any(std::string_view name, std::string_view value) {
    return value.empty() ? *this : text(name, value);
  }

  // `write` gives the JSON for one item.
  template <typename Items, typename Write>
  JsonObject& list(std::string_view name, const Items& items, Write write) {
    start(name);
    text_ += '[';
    for (const auto& item : items) (text_ += write(item)) += ',';
    if (text_.back() == ',') text_.pop_back();
    text_ += ']';
    return *this;
  }

  // Leaves the object spent.
  std::string close() {
    text_ += '}';
    return std::move(text_);
  }

 private:
  void start(std::string_view name) {
    if (text_.size() > 1) text_ += ',';
    append_json_string(text_, name);
    text_ += ':';
  }

  std::string text_ = "{";
};

}  // namespace jobmill
