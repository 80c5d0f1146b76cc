// Text and bytes in JSON. Bytes that are not UTF-8 travel as {"$bytes": "base64"} wherever a
// string would stand. Base64 is written out here so that a plugin needs no library to link.
#pragma once

#include <array>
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

// How many bytes at the start of `text` are UTF-8.
inline std::size_t utf8_prefix_length(std::string_view text) {
  std::size_t valid = 0;
  while (valid < text.size()) {
    const std::size_t length = utf8_character_length(text.substr(valid));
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

// Appends `text` as a JSON string. A byte that is not UTF-8 is spelt out, as in escaped_byte().
inline void append_json_string(std::string& out, std::string_view text) {
  out += '"';
  std::size_t plain = 0;
  while (plain < text.size()) {
    const auto byte = static_cast<unsigned char>(text[plain]);
    const bool special = byte < 0x20 || byte == '"' || byte == '\\';
    const std::size_t length = special ? 0 : utf8_character_length(text.substr(plain));
    plain += length;
    if (length > 0) continue;
    out += text.substr(0, plain);
    out += '\\';
    if (byte == '\n') {
      out += 'n';
    } else if (byte < 0x20) {
      out += {'u', '0', '0', detail::kHexDigits[byte >> 4], detail::kHexDigits[byte & 15]};
    } else if (special) {
      out += text[plain];
    } else {
      out += escaped_byte(text[plain]);
    }
    text.remove_prefix(plain + 1);
    plain = 0;
  }
  out += text;
  out += '"';
}

inline std::string json_string(std::string_view text) {
  std::string out;
  append_json_string(out, text);
  return out;
}

// The JSON text for any bytes: a string if they are UTF-8, or else {"$bytes": ...}.
inline std::string json_bytes(std::string_view bytes) {
  return is_utf8(bytes) ? json_string(bytes) : R"({"$bytes":")" + encode_base64(bytes) + "\"}";
}

}  // namespace jobmill
