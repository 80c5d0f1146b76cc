// Reads JSON without building a tree. A JsonReader validates the text and keeps its tokens; a
// JsonValue is one of them, and can give any value back as the text it came in.
#pragma once

#include <charconv>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_scan.hpp"
#include "base/units.hpp"

namespace jobmill::protocol {

// In valid JSON, a line end can only be spacing.
std::string on_one_line(std::string_view json);

// A callback's arguments hold its parent's record, so they can nest deeper than a line may.
inline constexpr int kDeepestRecord = 4 * kMaxDepth;

class JsonValue;

class JsonReader {
 public:
  JsonReader() : JsonReader(kMaxDepth) {}
  explicit JsonReader(int max_depth);
  JsonReader(const JsonReader&) = delete;  // its values point to it
  JsonReader& operator=(const JsonReader&) = delete;

  // All three throw Error if the text is not JSON or nests too deep. A value lasts until the next
  // call. read() copies the text, and read_padded() needs it to last as long as the value. In spite
  // of their names, none of them looks past the end of the text.
  JsonValue read_padded(std::string_view text);
  JsonValue read(std::string_view text);
  void check_padded(std::string_view text);

  // Gives back the memory that a long text needed.
  void shrink();

 private:
  friend class JsonValue;

  json_scan::Rules rules_;
  const char* text_ = nullptr;
  std::vector<json_scan::Token> tokens_;
  std::string copy_;
  std::deque<std::string> unescaped_;
};

class JsonValue {
 public:
  JsonValue() = default;  // an absent value, which is null

  bool present() const { return token_ != nullptr; }
  bool is_null() const { return !present() || first() == 'n'; }
  bool is_object() const { return present() && first() == '{'; }
  bool is_array() const { return present() && first() == '['; }
  bool is_string() const { return present() && first() == '"'; }
  bool is_boolean() const { return present() && (first() == 't' || first() == 'f'); }
  bool is_number() const { return present() && first() != '"' && first() <= '9'; }

  std::string_view raw() const {
    return {reader_->text_ + token_->begin, token_->end - token_->begin};
  }

  // It must be a string.
  std::string_view string() const {
    if (token_->has_escape) return reader_->unescaped_.emplace_back(json_scan::unescape(raw()));
    return between_quotes();
  }

  // For text that Jobmill wrote itself, where an absent member has its default.
  std::string string_or_empty() const { return std::string(is_string() ? string() : ""); }
  template <typename Number>
  Number number_or_zero() const {
    Number number{};
    if (is_number()) std::from_chars(raw().begin(), raw().end(), number);
    return number;
  }

  // It must be an object. Calls visit(name, value); the name lasts only through that call.
  template <typename Visit>
  void for_each_member(Visit&& visit) const {
    for (const Token* next = token_ + 1; next != end();) {
      const JsonValue name(reader_, next);
      const JsonValue value(reader_, next + 1);
      if (next->has_escape) {
        visit(std::string_view(json_scan::unescape(name.raw())), value);
      } else {
        visit(name.between_quotes(), value);
      }
      next = value.end();
    }
  }

  // It must be an array.
  template <typename Visit>
  void for_each_element(Visit&& visit) const {
    for (const Token* next = token_ + 1; next != end(); next += next->count) {
      visit(JsonValue(reader_, next));
    }
  }

  // Absent if this is no object or has no such member.
  JsonValue operator[](std::string_view name) const;

 private:
  friend class JsonReader;
  using Token = json_scan::Token;

  JsonValue(JsonReader* reader, const Token* token) : reader_(reader), token_(token) {}

  char first() const { return reader_->text_[token_->begin]; }
  const Token* end() const { return token_ + token_->count; }
  std::string_view between_quotes() const { return {raw().data() + 1, raw().size() - 2}; }

  JsonReader* reader_ = nullptr;
  const Token* token_ = nullptr;
};

}  // namespace jobmill::protocol
