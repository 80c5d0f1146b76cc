// JSON that stays text until someone asks for a part of it. simdjson would do this work, but it
// comes only as a shared library, and loading that takes longer than a whole small job.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace jobmill::client {

// One valid JSON value in someone else's memory, or an absent one. Asking for a part that is not
// there gives an absent view, an empty string or zero.
class JsonView {
 public:
  JsonView() = default;
  explicit JsonView(std::string_view text) : text_(text) {}

  std::string_view text() const { return text_; }
  explicit operator bool() const { return !text_.empty() && text_ != "null"; }
  bool is_object() const { return text_.starts_with('{'); }
  bool is_string() const { return text_.starts_with('"'); }
  bool is_true() const { return text_ == "true"; }

  JsonView operator[](std::string_view key) const;
  std::vector<JsonView> elements() const;

  // The bytes of a string or of {"$bytes": ...}, nothing for null, and the text of anything else.
  std::string string() const;
  double number() const;
  nlohmann::json parse() const;

 private:
  std::string_view text_;
};

// Walks the members of an object in order.
class JsonMembers {
 public:
  explicit JsonMembers(JsonView object) : rest_(object.is_object() ? object.text() : "") {}

  bool next();
  std::string_view key() const { return key_; }  // as written, escapes included
  JsonView value() const { return value_; }

 private:
  std::string_view rest_;
  std::string_view key_;
  JsonView value_;
};

// Throws std::invalid_argument, naming the cause and the byte, unless `text` is one JSON value
// that the daemon takes as a job's arguments.
void check_json(std::string_view text);

}  // namespace jobmill::client
