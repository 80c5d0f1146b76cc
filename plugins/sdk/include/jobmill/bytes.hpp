// Text and bytes in JSON. Bytes that are not UTF-8 travel as {"$bytes": "base64"} wherever a
// string would stand. Base64 is written out here so that a plugin needs no library to link.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace jobmill {

// The length of the UTF-8 character that `text` starts with, or 0 if it starts with none.
inline std::size_t utf8_character_length(std::string_view text) {
  const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(text[at]); };
  const unsigned char first = byte(0);
  if (first < 0x80) return 1;
  if (first < 0xc2 || first > 0xf4) return 0;
  const std::size_t length = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
  if (text.size() < length) return 0;
  // The second byte rules out overlong forms, surrogates and values past U+10FFFF.
  const unsigned char lowest = first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
  const unsigned char highest = first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;
  if (byte(1) < lowest || byte(1) > highest) return 0;
  for (std::size_t at = 2; at < length; ++at) {
    if ((byte(at) & 0xc0) != 0x80) return 0;
  }
  return length;
}

namespace detail {

// How many bytes at the start of `text` come before the first that `stops` holds for. Blocks of a
// fixed size are tried first, which compilers turn into vector code.
template <typename Test>
std::size_t length_until(std::string_view text, Test stops) {
  constexpr std::size_t kBlock = 16;
  const auto* bytes = reinterpret_cast<const unsigned char*>(text.data());
  std::size_t length = 0;
  for (; text.size() - length >= kBlock; length += kBlock) {
    std::array<unsigned char, kBlock> found;
    for (std::size_t at = 0; at < kBlock; ++at) found[at] = stops(bytes[length + at]) ? 0xff : 0;
    const auto halves = std::bit_cast<std::array<std::uint64_t, 2>>(found);
    if ((halves[0] | halves[1]) != 0) break;
  }
  while (length < text.size() && !stops(bytes[length])) ++length;
  return length;
}

}  // namespace detail

// How many bytes at the start of `text` are ASCII that a JSON string holds without an escape.
inline std::size_t plain_prefix_length(std::string_view text) {
  return detail::length_until(text, [](unsigned char byte) {
    return (static_cast<signed char>(byte) < ' ') + (byte == '"') + (byte == '\\') != 0;
  });
}

// How many bytes at the start of `text` are UTF-8.
inline std::size_t utf8_prefix_length(std::string_view text) {
  const auto is_high = [](unsigned char byte) { return byte >= 0x80; };
  std::size_t valid = 0;
  while (valid < text.size()) {
    const std::string_view rest = text.substr(valid);
    const std::size_t length =
        is_high(rest.front()) ? utf8_character_length(rest) : detail::length_until(rest, is_high);
    if (length == 0) break;
    valid += length;
  }
  return valid;
}

inline bool is_utf8(std::string_view text) { return utf8_prefix_length(text) == text.size(); }

namespace detail {
inline constexpr std::string_view kHexDigits = "0123456789abcdef";
inline constexpr std::string_view kBase64Digits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
}  // namespace detail

// A byte as \xff, for messages.
inline std::string escaped_byte(char byte) {
  const auto value = static_cast<unsigned char>(byte);
  return {'\\', 'x', detail::kHexDigits[value >> 4], detail::kHexDigits[value & 15]};
}

inline std::string encode_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '=');
  char* next = text.data();
  std::uint32_t bits = 0;
  int count = 0;
  for (const char byte : bytes) {
    bits = bits << 8 | static_cast<unsigned char>(byte);
    for (count += 8; count >= 6; count -= 6) {
      *next++ = detail::kBase64Digits[bits >> (count - 6) & 63];
    }
  }
  if (count > 0) *next = detail::kBase64Digits[bits << (6 - count) & 63];
  return text;
}

inline std::string decode_base64(std::string_view text) {
  static constexpr std::uint8_t kNoDigit = 0xff;
  static constexpr auto kValues = [] {
    std::array<std::uint8_t, 256> values{};
    values.fill(kNoDigit);
    std::uint8_t value = 0;
    for (const char digit : detail::kBase64Digits) {
      values[static_cast<unsigned char>(digit)] = value++;
    }
    return values;
  }();
  while (text.ends_with('=')) text.remove_suffix(1);
  if (text.size() % 4 == 1) throw std::invalid_argument("$bytes is not base64");
  std::string bytes(text.size() * 3 / 4, '\0');
  char* next = bytes.data();
  std::uint32_t bits = 0;
  int count = 0;
  for (const char digit : text) {
    const std::uint8_t value = kValues[static_cast<unsigned char>(digit)];
    if (value == kNoDigit) throw std::invalid_argument("$bytes is not base64");
    bits = bits << 6 | value;
    count += 6;
    if (count >= 8) {
      count -= 8;
      *next++ = static_cast<char>(bits >> count);
    }
  }
  return bytes;
}

namespace detail {

// For a quote, a backslash or a control character. Gives the end of what it wrote.
inline char* write_escape(char* at, unsigned char byte) {
  constexpr std::string_view kLetters = "uuuuuuuubtnufruuuuuuuuuuuuuuuuuu";
  const char letter = byte < kLetters.size() ? kLetters[byte] : static_cast<char>(byte);
  *at++ = '\\';
  *at++ = letter;
  if (letter != 'u') return at;
  for (const int digit : {0, 0, byte >> 4, byte & 15}) *at++ = kHexDigits[digit];
  return at;
}

// Appends the inside of a JSON string, and stops at a byte that is not UTF-8. Gives what is left.
inline std::string_view append_escaped(std::string& out, std::string_view text) {
  while (true) {
    const std::size_t plain = plain_prefix_length(text);
    out += text.substr(0, plain);
    text.remove_prefix(plain);
    if (text.empty()) return text;

    // More of the kind is likely, so a stretch is gathered before it is appended.
    constexpr int kStretch = 32;
    constexpr int kLongestEscape = 6;
    std::array<char, std::size_t{kStretch} * kLongestEscape> stretch;
    char* at = stretch.data();
    std::size_t length = 1;
    for (int count = 0; count < kStretch && length > 0 && !text.empty(); ++count) {
      const auto byte = static_cast<unsigned char>(text.front());
      length = utf8_character_length(text);
      if (byte < ' ' || byte == '"' || byte == '\\') {
        at = write_escape(at, byte);
      } else {
        for (std::size_t next = 0; next < length; ++next) *at++ = text[next];
      }
      text.remove_prefix(length);
    }
    out.append(stretch.data(), at - stretch.data());
    if (length == 0) return text;
  }
}

// False, with `out` as it was, unless all of `text` is UTF-8.
inline bool append_if_text(std::string& out, std::string_view text) {
  const std::size_t start = out.size();
  if (out.capacity() < start + text.size() + 2) out.reserve(2 * start + text.size() + 2);
  out += '"';
  const bool is_text = append_escaped(out, text).empty();
  out += '"';
  if (!is_text) out.resize(start);
  return is_text;
}

}  // namespace detail

// Appends `text` as a JSON string. A byte that is not UTF-8 is spelt out, as in escaped_byte().
inline void append_json_string(std::string& out, std::string_view text) {
  out += '"';
  for (; !(text = detail::append_escaped(out, text)).empty(); text.remove_prefix(1)) {
    out += '\\' + escaped_byte(text.front());
  }
  out += '"';
}

inline std::string json_string(std::string_view text) {
  std::string out;
  append_json_string(out, text);
  return out;
}

// Appends the JSON for any bytes: a string if they are UTF-8, or else {"$bytes": ...}.
inline void append_json_bytes(std::string& out, std::string_view bytes) {
  if (detail::append_if_text(out, bytes)) return;
  out.append(R"({"$bytes":")").append(encode_base64(bytes)).append("\"}");
}

inline std::string json_bytes(std::string_view bytes) {
  std::string out;
  append_json_bytes(out, bytes);
  return out;
}

}  // namespace jobmill
