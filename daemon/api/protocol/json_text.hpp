// Reads JSON without building a tree. simdjson validates the text and finds its tokens; a
// JsonValue is a position among them, and can give any value back as the text it came in.
#pragma once

#include <charconv>
#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <string_view>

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
  ~JsonReader();

  // ByteBuffer::kPadding bytes past the text must be readable. The value lasts as long as the text
  // and until the next call. Throws Error if the text is not JSON or nests too deep.
  JsonValue read_padded(std::string_view text);
  JsonValue read(std::string_view text);
  void check_padded(std::string_view text);

  // While it lasts, the lines of a padded text that are read in order share one search for tokens.
  // That halves the cost of a short line, and changes no answer. The text must not change.
  class Ahead {
   public:
    Ahead(JsonReader& reader, std::string_view lines);
    Ahead(const Ahead&) = delete;
    Ahead& operator=(const Ahead&) = delete;
    ~Ahead() { reader_.ahead_ = reader_.searched_ = {}; }

   private:
    JsonReader& reader_;
  };

  // Gives back the memory that a long text needed.
  void shrink();

 private:
  friend class JsonValue;
  struct Parser;

  bool has_escape(std::string_view quoted) const {
    return may_have_escapes_ && quoted.find('\\') != std::string_view::npos;
  }
  std::string unescape(std::string_view quoted);
  bool take_from_ahead(std::string_view line);
  void search_ahead(std::string_view first_line);
  void take_alone(std::string_view text);

  int max_depth_;
  std::unique_ptr<Parser> parser_;
  std::string_view ahead_;                 // the lines that no search has covered yet
  std::string_view searched_;              // the lines whose tokens the parser holds
  std::span<const std::uint32_t> tokens_;  // of the last value, as offsets from text_
  const char* text_ = nullptr;
  bool may_have_escapes_ = false;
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

  std::string_view raw() const { return text_until(end()); }

  // It must be a string.
  std::string_view string() const {
    const std::string_view quoted = text_until(token_ + 1);
    if (reader_->has_escape(quoted)) {
      return reader_->unescaped_.emplace_back(reader_->unescape(quoted));
    }
    return {quoted.data() + 1, quoted.size() - 2};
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
    if (at(token_ + 1) == '}') return;
    for (const std::uint32_t* before = token_; at(before) != '}';) {
      const JsonValue value(reader_, before + 3);
      const std::string_view quoted = JsonValue(reader_, before + 1).text_until(before + 2);
      if (reader_->has_escape(quoted)) {
        visit(std::string_view(reader_->unescape(quoted)), value);
      } else {
        visit(std::string_view(quoted.data() + 1, quoted.size() - 2), value);
      }
      before = value.end();
    }
  }

  // It must be an array.
  template <typename Visit>
  void for_each_element(Visit&& visit) const {
    if (at(token_ + 1) == ']') return;
    for (const std::uint32_t* before = token_; at(before) != ']';) {
      const JsonValue value(reader_, before + 1);
      visit(value);
      before = value.end();
    }
  }

  // Absent if this is no object or has no such member.
  JsonValue operator[](std::string_view name) const;

 private:
  friend class JsonReader;

  JsonValue(JsonReader* reader, const std::uint32_t* token) : reader_(reader), token_(token) {}

  char at(const std::uint32_t* token) const { return reader_->text_[*token]; }
  char first() const { return at(token_); }

  const std::uint32_t* end() const {
    if (first() != '{' && first() != '[') return token_ + 1;
    const std::uint32_t* token = token_;
    int depth = 0;
    do {
      const char symbol = at(token++);
      depth += static_cast<int>(symbol == '{' || symbol == '[');
      depth -= static_cast<int>(symbol == '}' || symbol == ']');
    } while (depth > 0);
    return token;
  }

  std::string_view text_until(const std::uint32_t* next) const {
    const char* stop = reader_->text_ + *next;
    while (static_cast<unsigned char>(stop[-1]) <= ' ') --stop;
    return {reader_->text_ + *token_, stop};
  }

  JsonReader* reader_ = nullptr;
  const std::uint32_t* token_ = nullptr;
};

}  // namespace jobmill::protocol
