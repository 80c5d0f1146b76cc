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

// Small, because simdjson copies what is left of it for each line that is a bare number.
constexpr std::size_t kMostAhead = 4 * kKiB;

bool lies_in(std::string_view whole, std::string_view part) {
  return !whole.empty() && std::less_equal()(whole.begin(), part.begin()) &&
         std::less_equal()(part.end(), whole.end());
}

[[noreturn]] void refuse_depth(int limit) {
  throw Error(Reason::kTooLarge, fmt::format("the JSON nests deeper than {} levels", limit));
}

void check_depth(const char* text, Tokens tokens, int limit) {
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

// Since version 3.7, simdjson has a code of its own for an integer beyond 64 bits.
template <typename Code>
bool is_about_a_number(Code error) {
  if constexpr (requires { Code::BIGINT_ERROR; }) {
    if (error == Code::BIGINT_ERROR) return true;
  }
  return error == Code::NUMBER_ERROR;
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

JsonReader::Ahead::Ahead(JsonReader& reader, std::string_view lines) : reader_(reader) {
  reader.ahead_ = lines;
}

void JsonReader::search_ahead(std::string_view first_line) {
  const char* const start = first_line.begin();
  std::string_view lines(start, ahead_.end());
  lines = lines.substr(0, kMostAhead);
  // It ends before a line end, at which a value that is cut short fails.
  const void* last_end = ::memrchr(lines.data(), '\n', lines.size());
  if (last_end == nullptr) return;
  lines = {start, static_cast<const char*>(last_end)};
  ahead_ = {lines.end(), ahead_.end()};
  simdjson::dom::parser& whole = parser_->whole;
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(start);
  const bool has_room = (whole.capacity() >= kMostAhead || !whole.allocate(kMostAhead)) &&
                        (whole.doc.capacity() >= kMostAhead || !whole.doc.allocate(kMostAhead));
  if (has_room &&
      !whole.implementation->stage1(bytes, lines.size(), simdjson::stage1_mode::regular)) {
    searched_ = lines;
  }
}

// False where there is any doubt.
bool JsonReader::take_from_ahead(std::string_view line) {
  if (!lies_in(searched_, line)) {
    searched_ = {};
    if (line.size() < kMostAhead && lies_in(ahead_, line)) search_ahead(line);
    if (!lies_in(searched_, line)) return false;
  }
  auto& stages = *parser_->whole.implementation;
  const std::uint32_t* const tokens = stages.structural_indexes.get();
  const std::uint32_t* const first = tokens + stages.next_structural_index;
  const char* const text = searched_.data();
  if (text + *first != line.data() || stages.stage2_next(parser_->whole.doc) != simdjson::SUCCESS) {
    return false;
  }
  const std::uint32_t* const next = tokens + stages.next_structural_index;
  text_ = text;
  tokens_ = {first, next};
  return text + next[-1] < line.end() && text + *next >= line.end();
}

void JsonReader::take_alone(std::string_view text) {
  searched_ = {};
  auto error = parser_->whole.parse(text.data(), text.size(), false).error();
  if (is_about_a_number(error)) {
    error = parser_->part.parse(with_small_numbers(text, parser_->tokens())).error();
  }
  if (error == simdjson::DEPTH_ERROR) refuse_depth(max_depth_);
  if (error != simdjson::SUCCESS) {
    throw Error(Reason::kParse, std::string("invalid JSON: ") + describe(error));
  }
  text_ = text.data();
  tokens_ = parser_->tokens();
}

void JsonReader::check_padded(std::string_view text) {
  if (!take_from_ahead(text)) take_alone(text);
  if (tokens_.size() > kMaxDepth) check_depth(text_, tokens_, max_depth_);
}

JsonValue JsonReader::read_padded(std::string_view text) {
  check_padded(text);
  if (!unescaped_.empty()) unescaped_.clear();
  may_have_escapes_ = text.find('\\') != std::string_view::npos;
  return {this, tokens_.data()};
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
