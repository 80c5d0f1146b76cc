// Arguments are checked before they are sent, because the daemon cannot say which call a broken
// line was meant to be.
#include <jobmill/json_view.hpp>
#include <stdexcept>

#include "base/json_scan.hpp"

namespace jobmill::client {
namespace {

std::string describe(json_scan::Fault fault) {
  using enum json_scan::Fault;
  switch (fault) {
    case kNoValue:
      return "expected a value";
    case kNoName:
      return "expected a name in double quotes";
    case kNoColon:
      return "expected ':'";
    case kOpenArray:
      return "expected ',' or ']'";
    case kOpenObject:
      return "expected ',' or '}'";
    case kOpenString:
      return "expected '\"'";
    case kTrailingText:
      return "more text follows the value";
    case kControlCharacter:
      return "a control character in a string";
    case kUnknownEscape:
      return "an unknown escape";
    case kNoHexDigits:
      return "expected four hexadecimal digits";
    case kHalfSurrogate:
      return "half of a surrogate pair";
    case kNoDigit:
      return "expected a digit";
    case kNotUtf8:
      return "a byte that is not UTF-8";
    case kTooDeep:
      return "nested more than " + std::to_string(kMaxDepth) + " deep";
    case kTooLong:
      break;
  }
  return "a text that is too long";
}

}  // namespace

void check_json(std::string_view text) {
  constexpr int kEnvelopeDepth = 2;  // the call and its parameters
  try {
    json_scan::check(text, {.max_depth = kMaxDepth - kEnvelopeDepth});
  } catch (const json_scan::Invalid& invalid) {
    const bool ended = invalid.offset >= text.size();
    const std::string place = ended ? "the end" : "byte " + std::to_string(invalid.offset + 1);
    throw std::invalid_argument("not valid JSON: " + describe(invalid.fault) + " at " + place);
  }
}

}  // namespace jobmill::client
