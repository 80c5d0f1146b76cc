#include "base/json_scan.hpp"

#ifdef __SSE2__
#include <immintrin.h>
#endif

#include <array>
#include <bit>
#include <cstring>
#include <limits>

namespace jobmill::json_scan {
namespace {

constexpr std::size_t kTokensAddedAtOnce = 256;

constexpr int kHexDigitsInEscape = 4;
constexpr int kSurrogateMask = 0xfc00;
constexpr int kHighSurrogate = 0xd800;
constexpr int kLowSurrogate = 0xdc00;

// What the letter after a backslash stands for, or zero. It leaves out `u`.
constexpr auto kEscaped = [] {
  constexpr std::string_view kLetters = R"("\/bfnrt)";
  constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
  std::array<char, 256> table{};
  for (std::size_t at = 0; at < kLetters.size(); ++at) table[kLetters[at]] = kMeanings[at];
  return table;
}();

constexpr auto kHexValues = [] {
  std::array<int, 256> table{};
  table.fill(-1);
  for (int value = 0; value < 16; ++value) {
    table["0123456789abcdef"[value]] = value;
    table["0123456789ABCDEF"[value]] = value;
  }
  return table;
}();

unsigned char byte_at(const char* at) { return static_cast<unsigned char>(*at); }
bool is_digit(char symbol) { return symbol >= '0' && symbol <= '9'; }
bool is_space(char symbol) {
  return symbol == ' ' || symbol == '\n' || symbol == '\t' || symbol == '\r';
}

// The value of four hexadecimal digits, or a negative number if they are not that.
int code_unit_at(const char* digits) {
  int unit = 0;
  for (int at = 0; at < kHexDigitsInEscape; ++at) {
    unit = unit << 4 | kHexValues[byte_at(digits + at)];
  }
  return unit;
}

#ifdef __SSE2__
constexpr std::ptrdiff_t kBlock = sizeof(__m128i);

// Scanner::skip_plain() for a long text, with one test for each stretch. It stops at the start of
// the stretch that has what is looked for.
[[gnu::target("avx2")]] const char* skip_plain_stretches(const char* at, const char* end,
                                                         int& high_bits) {
  constexpr std::ptrdiff_t kWideBlock = sizeof(__m256i);
  constexpr std::ptrdiff_t kStretch = 4 * kWideBlock;
  __m256i bits = _mm256_setzero_si256();
  for (; end - at >= kStretch; at += kStretch) {
    __m256i least = _mm256_set1_epi8(-1);
    __m256i backslashes = _mm256_setzero_si256();
    for (std::ptrdiff_t offset = 0; offset < kStretch; offset += kWideBlock) {
      const __m256i block = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(at + offset));
      least = _mm256_min_epu8(least, block ^ _mm256_set1_epi8('"' ^ ' '));
      backslashes |= _mm256_cmpeq_epi8(block, _mm256_set1_epi8('\\'));
      bits |= block;
    }
    const __m256i lows = _mm256_cmpeq_epi8(least, _mm256_min_epu8(least, _mm256_set1_epi8(' ')));
    if (_mm256_movemask_epi8(lows | backslashes) != 0) break;
  }
  high_bits |= _mm256_movemask_epi8(bits);
  return at;
}
#endif

// Descends through the text. Each method takes the place where its part starts, and gives the
// place after it. With kKeepsTokens false it only validates.
template <bool kKeepsTokens>
class Scanner {
 public:
  Scanner(std::string_view text, std::vector<Token>* tokens)
      : begin_(text.data()), end_(text.data() + text.size()), tokens_(tokens) {
    if constexpr (kKeepsTokens) use_tokens_from(0);
  }

  void run(Rules rules) {
    const std::string_view text(begin_, end_);
    if (text.size() > std::numeric_limits<std::uint32_t>::max()) fail(Fault::kTooLong, begin_);
    const char* at = skip_space(value(begin_, rules.max_depth));
    if (at != end_) fail(Fault::kTrailingText, at);
    if (high_bits_ != 0 && !rules.is_utf8(text)) {
      fail(Fault::kNotUtf8, begin_ + utf8_prefix_length(text));
    }
  }

 private:
  [[noreturn, gnu::cold, gnu::noinline]] void fail(Fault fault, const char* at) const {
    throw Invalid(fault, at - begin_);
  }

  // A zero byte is valid nowhere, so it can stand for the end.
  char peek(const char* at) const { return at < end_ ? *at : '\0'; }

  [[gnu::always_inline]] const char* skip_space(const char* at) const {
    while (at < end_ && byte_at(at) <= ' ' && is_space(*at)) ++at;
    return at;
  }

  // Whether `symbol` is next, after any spaces. Most texts have none.
  [[gnu::always_inline]] bool comes(char symbol, const char*& at) const {
    if (peek(at) == symbol) [[likely]] {
      return true;
    }
    at = skip_space(at);
    return peek(at) == symbol;
  }

  void use_tokens_from(std::size_t count) {
    next_token_ = tokens_->data() + count;
    end_of_tokens_ = tokens_->data() + tokens_->size();
  }

  std::size_t token_count() const { return next_token_ - tokens_->data(); }

  [[gnu::cold, gnu::noinline]] void add_room_for_tokens() {
    const std::size_t count = token_count();
    tokens_->resize(count + kTokensAddedAtOnce);
    use_tokens_from(count);
  }

  [[gnu::always_inline]] void add_token(const char* first, const char* last, bool has_escape) {
    if constexpr (kKeepsTokens) {
      if (next_token_ == end_of_tokens_) add_room_for_tokens();
      Token& token = *next_token_++;
      token.begin = first - begin_;
      token.end = last - begin_;
      token.count = 1;
      token.has_escape = has_escape;
    }
  }

  // Unlike the other parts, it may start with spaces.
  [[gnu::always_inline]] const char* value(const char* at, int levels_left) {
    if (comes('"', at)) return string(at);
    const char first = peek(at);
    if (first == '{' || first == '[') return container(at, levels_left);
    const char* after = is_digit(first) || first == '-' ? number(at) : word(at);
    add_token(at, after, false);
    return after;
  }

  const char* container(const char* at, int levels_left) {
    if (levels_left <= 0) fail(Fault::kTooDeep, at + 1);
    const std::size_t index = kKeepsTokens ? token_count() : 0;
    add_token(at, at, false);
    at = *at == '{' ? members(at, levels_left - 1) : elements(at, levels_left - 1);
    if constexpr (kKeepsTokens) {
      Token& token = (*tokens_)[index];
      token.end = at - begin_;
      token.count = next_token_ - &token;
    }
    return at;
  }

  [[gnu::always_inline]] const char* members(const char* at, int levels_left) {
    at = skip_space(at + 1);
    if (peek(at) == '}') return at + 1;
    for (;; ++at) {
      if (!comes('"', at)) fail(Fault::kNoName, at);
      at = string(at);
      if (!comes(':', at)) fail(Fault::kNoColon, at);
      at = value(at + 1, levels_left);
      if (!comes(',', at)) break;
    }
    if (peek(at) != '}') fail(Fault::kOpenObject, at);
    return at + 1;
  }

  [[gnu::always_inline]] const char* elements(const char* at, int levels_left) {
    at = skip_space(at + 1);
    if (peek(at) == ']') return at + 1;
    for (;; ++at) {
      at = value(at, levels_left);
      if (!comes(',', at)) break;
    }
    if (peek(at) != ']') fail(Fault::kOpenArray, at);
    return at + 1;
  }

  const char* word(const char* at) const {
    const std::string_view rest(at, end_);
    if (rest.starts_with("null") || rest.starts_with("true")) return at + std::strlen("true");
    if (rest.starts_with("false")) return at + std::strlen("false");
    fail(Fault::kNoValue, at);
  }

  [[gnu::always_inline]] const char* number(const char* at) const {
    if (*at == '-') ++at;
    at = peek(at) == '0' ? at + 1 : digits(at);
    if (peek(at) == '.') at = digits(at + 1);
    if (peek(at) != 'e' && peek(at) != 'E') return at;
    ++at;
    if (peek(at) == '+' || peek(at) == '-') ++at;
    return digits(at);
  }

  [[gnu::always_inline]] const char* digits(const char* at) const {
    if (!is_digit(peek(at))) fail(Fault::kNoDigit, at);
    ++at;
    while (is_digit(peek(at))) ++at;
    return at;
  }

  [[gnu::always_inline]] const char* string(const char* opening) {
#ifdef __SSE2__
    if (end_ - opening > kBlock) {
      const unsigned stops = stops_in_block(opening + 1);
      const int stop = 1 + std::countr_zero(stops);
      if (stops != 0 && opening[stop] == '"') [[likely]] {
        add_token(opening, opening + stop + 1, false);
        return opening + stop + 1;
      }
    }
#endif
    return unusual_string(opening);
  }

  // It is long, has an escape, or lies near the end.
  [[gnu::noinline]] const char* unusual_string(const char* opening) {
    const char* at = skip_plain(opening + 1);
    const bool has_escape = peek(at) != '"';
    if (has_escape) at = closing_quote(at);
    add_token(opening, at + 1, has_escape);
    return at + 1;
  }

  const char* closing_quote(const char* at) {
    while (peek(at) == '\\') {
      at = escape(at + 1);
      if (peek(at) != '\\') at = skip_plain(at);
    }
    if (at == end_) fail(Fault::kOpenString, at);
    if (*at != '"') fail(Fault::kControlCharacter, at);
    return at;
  }

#ifdef __SSE2__
  // A bit for each quote, backslash and control character.
  [[gnu::always_inline]] unsigned stops_in_block(const char* at) {
    const __m128i block = _mm_loadu_si128(reinterpret_cast<const __m128i*>(at));
    // With one bit flipped, the quote and the control characters are the least bytes.
    const __m128i flipped = _mm_xor_si128(block, _mm_set1_epi8('"' ^ ' '));
    const __m128i lows = _mm_cmpeq_epi8(flipped, _mm_min_epu8(flipped, _mm_set1_epi8(' ')));
    const __m128i backslashes = _mm_cmpeq_epi8(block, _mm_set1_epi8('\\'));
    high_bits_ |= _mm_movemask_epi8(block);
    return _mm_movemask_epi8(_mm_or_si128(lows, backslashes));
  }
#endif

  // Finds the next quote, backslash or control character, or else the end.
  [[gnu::always_inline]] const char* skip_plain(const char* at) {
#ifdef __SSE2__
    constexpr std::ptrdiff_t kLongText = 16 * kBlock;
    for (const char* const start = at; end_ - at >= kBlock; at += kBlock) {
      if (at - start == kLongText && __builtin_cpu_supports("avx2")) {
        at = skip_plain_stretches(at, end_ - kBlock, high_bits_);
      }
      if (const unsigned stops = stops_in_block(at)) return at + std::countr_zero(stops);
    }
    if (end_ - begin_ >= kBlock) {
      const char* const last_block = end_ - kBlock;
      const unsigned stops = stops_in_block(last_block) >> (at - last_block);
      return stops != 0 ? at + std::countr_zero(stops) : end_;
    }
#else
    at += plain_prefix_length({at, end_});
#endif
    for (; at < end_ && *at != '"' && *at != '\\' && byte_at(at) >= ' '; ++at) {
      high_bits_ |= byte_at(at) & 0x80;
    }
    return at;
  }

  // `at` is past the backslash.
  const char* escape(const char* at) const {
    if (at == end_) fail(Fault::kOpenString, at);
    if (kEscaped[byte_at(at)] != 0) return at + 1;
    if (*at != 'u') fail(Fault::kUnknownEscape, at);
    const int kind = code_unit(at + 1) & kSurrogateMask;
    at += 1 + kHexDigitsInEscape;
    if (kind == kLowSurrogate) fail(Fault::kHalfSurrogate, at);
    if (kind != kHighSurrogate) return at;
    if (!std::string_view(at, end_).starts_with("\\u")) fail(Fault::kHalfSurrogate, at);
    at += std::strlen("\\u");
    if ((code_unit(at) & kSurrogateMask) != kLowSurrogate) fail(Fault::kHalfSurrogate, at);
    return at + kHexDigitsInEscape;
  }

  int code_unit(const char* at) const {
    const int unit = end_ - at >= kHexDigitsInEscape ? code_unit_at(at) : -1;
    if (unit < 0) fail(Fault::kNoHexDigits, at);
    return unit;
  }

  const char* const begin_;
  const char* const end_;
  std::vector<Token>* const tokens_;
  Token* next_token_ = nullptr;
  Token* end_of_tokens_ = nullptr;
  int high_bits_ = 0;  // zero while all strings are known to be ASCII
};

void append_utf8(std::string& out, int code_point) {
  constexpr std::array kFirstByteMarks{0x00, 0xc0, 0xe0, 0xf0};
  int following = 0;
  for (const int limit : {0x80, 0x800, 0x10000}) following += code_point >= limit ? 1 : 0;
  out += static_cast<char>(kFirstByteMarks[following] | code_point >> (6 * following));
  for (int left = following - 1; left >= 0; --left) {
    out += static_cast<char>(0x80 | (code_point >> (6 * left) & 0x3f));
  }
}

// Takes one \uXXXX, or the two of a surrogate pair, off the front of `text`.
int take_code_point(std::string_view& text) {
  const auto take_unit = [&text] {
    if (text.size() < std::strlen("\\u") + kHexDigitsInEscape) {
      throw Invalid(Fault::kNoHexDigits, 0);
    }
    const int unit = code_unit_at(text.data() + std::strlen("\\u"));
    text.remove_prefix(std::strlen("\\u") + kHexDigitsInEscape);
    return unit;
  };
  const int first = take_unit();
  if ((first & kSurrogateMask) != kHighSurrogate) return first;
  return 0x10000 + ((first - kHighSurrogate) << 10) + (take_unit() - kLowSurrogate);
}

}  // namespace

void check(std::string_view text, Rules rules) { Scanner<false>(text, nullptr).run(rules); }

void scan(std::string_view text, Rules rules, std::vector<Token>& tokens) {
  Scanner<true>(text, &tokens).run(rules);
}

std::string unescape(std::string_view quoted) {
  std::string_view rest = quoted.substr(1, quoted.size() - 2);
  std::string text;
  text.reserve(rest.size());
  while (!rest.empty()) {
    if (rest.front() != '\\') {
      const std::string_view plain = rest.substr(0, rest.find('\\'));
      text += plain;
      rest.remove_prefix(plain.size());
    } else if (rest.size() < 2) {
      throw Invalid(Fault::kOpenString, quoted.size());
    } else if (rest[1] == 'u') {
      append_utf8(text, take_code_point(rest));
    } else {
      text += kEscaped[byte_at(&rest[1])];
      rest.remove_prefix(2);
    }
  }
  return text;
}

}  // namespace jobmill::json_scan
