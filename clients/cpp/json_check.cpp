// Arguments are checked before they are sent, because the daemon cannot say which call a broken
// line was meant to be.
#include <charconv>
#include <jobmill/bytes.hpp>
#include <jobmill/json_view.hpp>
#include <stdexcept>

#include "base/units.hpp"

namespace jobmill::client {
namespace {

class JsonChecker {
 public:
  explicit JsonChecker(std::string_view text) : text_(text) {}

  void check() {
    value(kEnvelopeDepth);
    if (at_ < text_.size()) fail("more text follows the value");
  }

 private:
  static constexpr int kEnvelopeDepth = 2;  // the call and its parameters

  [[noreturn]] void fail(const std::string& cause) const {
    const bool ended = at_ >= text_.size();
    throw std::invalid_argument("not valid JSON: " + cause +
                                (ended ? " at the end" : " at byte " + std::to_string(at_ + 1)));
  }

  char peek() const { return at_ < text_.size() ? text_[at_] : '\0'; }

  bool take(std::string_view word) {
    const bool found = text_.substr(at_).starts_with(word);
    if (found) at_ += word.size();
    return found;
  }

  void space() {
    while (peek() == ' ' || peek() == '\t' || peek() == '\n' || peek() == '\r') ++at_;
  }

  void value(int depth) {
    space();
    if (take("\"")) {
      string();
    } else if (take("{")) {
      container(depth + 1, "}");
    } else if (take("[")) {
      container(depth + 1, "]");
    } else if (peek() == '-' || at_digit()) {
      number();
    } else if (!take("true") && !take("false") && !take("null")) {
      fail("expected a value");
    }
    space();
  }

  void container(int depth, std::string_view closing) {
    if (depth > kMaxDepth) fail("nested more than " + std::to_string(kMaxDepth) + " deep");
    space();
    if (take(closing)) return;
    do {
      if (closing == "}") key();
      value(depth);
    } while (take(","));
    if (!take(closing)) fail("expected ',' or '" + std::string(closing) + "'");
  }

  void key() {
    space();
    if (!take("\"")) fail("expected a name in double quotes");
    string();
    space();
    if (!take(":")) fail("expected ':'");
  }

  void string() {
    while (true) {
      at_ += plain_prefix_length(text_.substr(at_));
      if (take("\"")) return;
      if (take("\\")) {
        escape();
        continue;
      }
      if (at_ == text_.size()) fail("expected '\"'");
      if (static_cast<unsigned char>(peek()) < ' ') fail("a control character in a string");
      const std::size_t length = utf8_character_length(text_.substr(at_));
      if (length == 0) fail("a byte that is not UTF-8");
      at_ += length;
    }
  }

  void escape() {
    constexpr unsigned kSurrogateBits = 0xfc00;
    constexpr unsigned kHighSurrogate = 0xd800;
    constexpr unsigned kLowSurrogate = 0xdc00;
    if (!take("u")) {
      if (std::string_view(R"("\/bfnrt)").find(peek()) == std::string_view::npos) {
        fail("an unknown escape");
      }
      ++at_;
      return;
    }
    const unsigned kind = code_unit() & kSurrogateBits;
    if (kind != kHighSurrogate && kind != kLowSurrogate) return;
    if (kind == kLowSurrogate || !take("\\u") || (code_unit() & kSurrogateBits) != kLowSurrogate) {
      fail("half of a surrogate pair");
    }
  }

  unsigned code_unit() {
    const std::string_view hex = text_.substr(at_, 4);
    unsigned unit = 0;
    if (hex.size() < 4 || std::from_chars(hex.begin(), hex.end(), unit, 16).ptr != hex.end()) {
      fail("expected four hexadecimal digits");
    }
    at_ += hex.size();
    return unit;
  }

  void number() {
    take("-");
    if (!take("0")) digits();
    if (take(".")) digits();
    if (take("e") || take("E")) {
      if (!take("+")) take("-");
      digits();
    }
  }

  bool at_digit() const { return peek() >= '0' && peek() <= '9'; }

  void digits() {
    if (!at_digit()) fail("expected a digit");
    while (at_digit()) ++at_;
  }

  std::string_view text_;
  std::size_t at_ = 0;
};

}  // namespace

void check_json(std::string_view text) { JsonChecker(text).check(); }

}  // namespace jobmill::client
