#include "protocol/json_text.hpp"

#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>
#include <span>

#include "base/byte_buffer.hpp"
#include "base/error.hpp"
#include "base/units.hpp"

namespace jobmill::protocol {
namespace {

static_assert(ByteBuffer::kPadding >= simdjson::SIMDJSON_PADDING);

using Tokens = std::span<const std::uint32_t>;

[[noreturn]] void refuse_depth(int limit) {
  throw Error(Reason::kTooLarge, fmt::format("the JSON nests deeper than {} levels", limit));
}

void check_depth(std::string_view text, Tokens tokens, int limit) {
  int depth = 0;
  for (const std::uint32_t token : tokens) {
    const char symbol = text[token];
    if (symbol == '}' || symbol == ']') --depth;
    if ((symbol == '{' || symbol == '[') && ++depth > limit) refuse_depth(limit);
  }
}

// JSON allows numbers of any size and simdjson does not, so cut each run of digits to two. That
// keeps what is wrong with a number, such as a leading zero.
std::string with_small_numbers(std::string_view text, Tokens tokens) {
  std::string copy(text);
  for (const std::uint32_t token : tokens) {
    const std::size_t end = std::min(text.find_first_not_of("0123456789+-.eE", token), text.size());
    std::size_t kept = token;
    int digits = 0;
    for (const char symbol : text.substr(token, end - token)) {
      digits = symbol >= '0' && symbol <= '9' ? digits + 1 : 0;
      if (digits <= 2) copy[kept++] = symbol;
    }
    std::fill(copy.data() + kept, copy.data() + end, ' ');
  }
  return copy;
}

const char* describe(simdjson::error_code error) {
  switch (error) {
    case simdjson::UTF8_ERROR:
      return R"(it is not UTF-8; send other bytes as {"$bytes": "base64"})";
    case simdjson::UNESCAPED_CHARS:
      return "a string holds a control character that is not escaped";
    case simdjson::UNCLOSED_STRING:
      return "a string is not closed";
    case simdjson::STRING_ERROR:
      return "a string has a wrong escape";
    case simdjson::NUMBER_ERROR:
      return "a number is malformed";
    case simdjson::EMPTY:
      return "it is empty";
    default:
      return "a value, comma, colon or bracket is missing or out of place";
  }
}

}  // namespace

struct JsonReader::Parser {
  simdjson::dom::parser whole;
  simdjson::dom::parser part;

  Tokens tokens() const {
    return {whole.implementation->structural_indexes.get(),
            whole.implementation->n_structural_indexes};
  }
};

std::string on_one_line(std::string_view json) {
  std::string text(json);
  std::ranges::replace(text, '\n', ' ');
  return text;
}

JsonReader::JsonReader(int max_depth)
    : max_depth_(max_depth), parser_(std::make_unique<Parser>()) {}

JsonReader::~JsonReader() = default;

void JsonReader::check_padded(std::string_view text) {
  auto error = parser_->whole.parse(text.data(), text.size(), false).error();
  if (error == simdjson::NUMBER_ERROR) {
    error = parser_->part.parse(with_small_numbers(text, parser_->tokens())).error();
  }
  if (error == simdjson::DEPTH_ERROR) refuse_depth(max_depth_);
  if (error != simdjson::SUCCESS) {
    throw Error(Reason::kParse, std::string("invalid JSON: ") + describe(error));
  }
  const Tokens tokens = parser_->tokens();
  if (tokens.size() > kMaxDepth) check_depth(text, tokens, max_depth_);
}

JsonValue JsonReader::read_padded(std::string_view text) {
  check_padded(text);
  if (!unescaped_.empty()) unescaped_.clear();
  text_ = text.data();
  may_have_escapes_ = text.find('\\') != std::string_view::npos;
  return {this, parser_->tokens().data()};
}

JsonValue JsonReader::read(std::string_view text) {
  copy_.assign(text).append(ByteBuffer::kPadding, ' ');
  return read_padded({copy_.data(), text.size()});
}

void JsonReader::shrink() {
  parser_ = std::make_unique<Parser>();
  std::string().swap(copy_);
  unescaped_.clear();
}

std::string JsonReader::unescape(std::string_view quoted) {
  return std::string(parser_->part.parse(quoted.data(), quoted.size(), false).get_string().value());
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
