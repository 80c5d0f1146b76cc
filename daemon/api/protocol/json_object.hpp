// Writes a JSON object as text, so that arguments and values go in without being parsed.
#pragma once

#include <fmt/format.h>

#include <jobmill/bytes.hpp>
#include <string>

namespace jobmill::protocol {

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

  // A number or a boolean.
  template <typename Scalar>
    requires std::is_arithmetic_v<Scalar>
  JsonObject& scalar(std::string_view name, Scalar value) {
    return raw(name, fmt::to_string(value));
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

}  // namespace jobmill::protocol
