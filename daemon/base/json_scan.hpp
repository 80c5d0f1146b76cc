// The one validator of JSON (RFC 8259), for the daemon, the client library and the command line.
//
// Jobmill passes arguments and values on as text, so it needs to know where each value starts and
// ends, and must accept numbers of any size. The public interfaces of simdjson give only one of
// validation and positions at a time. Besides, simdjson comes only as a shared library, and loading
// that would take the command line longer than a whole small job.
#pragma once

#include <cstdint>
#include <exception>
#include <jobmill/bytes.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.hpp"

namespace jobmill::json_scan {

// One value, or the name of a member. What an array or object holds follows its token, in order,
// with each name before its value.
struct Token {
  std::uint32_t begin;  // the offset of its first byte
  std::uint32_t end;    // the offset past its last byte
  std::uint32_t count;  // of tokens: this one and all that it holds
  bool has_escape;      // for a string
};

enum class Fault {
  kNoValue,
  kNoName,
  kNoColon,
  kOpenArray,
  kOpenObject,
  kOpenString,
  kTrailingText,
  kControlCharacter,
  kUnknownEscape,
  kNoHexDigits,
  kHalfSurrogate,
  kNoDigit,
  kNotUtf8,
  kTooDeep,
  kTooLong,  // for the offsets of a token
};

// The caller words the message, since it knows who reads it.
struct Invalid : std::exception {
  Invalid(Fault found, std::size_t at) : fault(found), offset(at) {}
  const char* what() const noexcept override { return "invalid JSON"; }

  Fault fault;
  std::size_t offset;
};

struct Rules {
  int max_depth = kMaxDepth;

  // It is called only for a text that is not all ASCII. The daemon has a faster one.
  bool (*is_utf8)(std::string_view) = jobmill::is_utf8;
};

// Both throw Invalid unless `text` is exactly one value, and read no byte outside it.
void check(std::string_view text, Rules rules);
// The first token counts them all. `tokens` is only ever lengthened, so that it can be used again.
void scan(std::string_view text, Rules rules, std::vector<Token>& tokens);

// The text that a string stands for. `quoted` must be a valid string, with its quotes.
std::string unescape(std::string_view quoted);

}  // namespace jobmill::json_scan
