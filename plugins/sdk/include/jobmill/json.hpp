// nlohmann/json, with exact bytes in it and with faster ways in and out than its own.
#pragma once

#include <bit>
#include <charconv>
#include <cmath>
#include <jobmill/abi.hpp>
#include <jobmill/bytes.hpp>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

namespace jobmill {

// A string if the bytes are UTF-8, or else {"$bytes": "base64"}.
inline nlohmann::json bytes_to_json(std::string_view bytes) {
  if (is_utf8(bytes)) return bytes;
  return {{"$bytes", encode_base64(bytes)}};
}

inline bool holds_bytes(const nlohmann::json& value) {
  return value.is_string() || (value.is_object() && value.size() == 1 && value.contains("$bytes"));
}

// The reverse of bytes_to_json(). Throws for any other value.
inline std::string bytes_from_json(const nlohmann::json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (holds_bytes(value)) return decode_base64(value.at("$bytes").get_ref<const std::string&>());
  throw std::invalid_argument(std::string("expected a string, not ") + value.type_name());
}

// Binary data. It is always sent as {"$bytes": "base64"}, so its size in JSON does not depend on
// what it holds. It can be read from that or from a string.
struct Bytes : std::string {
  using std::string::string;
  Bytes() = default;
  Bytes(std::string bytes) : std::string(std::move(bytes)) {}
};

}  // namespace jobmill

template <>
struct nlohmann::adl_serializer<jobmill::Bytes> {
  static void to_json(json& value, const jobmill::Bytes& bytes) {
    value = json::object();
    value["$bytes"] = jobmill::encode_base64(bytes);
  }
  static void from_json(const json& value, jobmill::Bytes& bytes) {
    bytes = jobmill::bytes_from_json(value);
  }
};

namespace jobmill {
namespace detail {

// NOLINTNEXTLINE(misc-no-recursion)
inline nlohmann::json take_value(const abi::Token*& next) {
  using Type = abi::Token::Type;
  const abi::Token& token = *next++;
  switch (token.type) {
    case Type::kObject: {
      nlohmann::json::object_t members;
      while (next->type != Type::kEnd) {
        const abi::Token& name = *next++;
        members.insert_or_assign(std::string(name.text, name.number), take_value(next));
      }
      ++next;
      return members;
    }
    case Type::kArray: {
      nlohmann::json::array_t elements;
      while (next->type != Type::kEnd) elements.push_back(take_value(next));
      ++next;
      return elements;
    }
    case Type::kString:
      return std::string(token.text, token.number);
    case Type::kUnsigned:
      return token.number;
    case Type::kNegative:
      return static_cast<std::int64_t>(token.number);
    case Type::kDouble:
      return std::bit_cast<double>(token.number);
    case Type::kBoolean:
      return token.number != 0;
    default:
      return nullptr;
  }
}

// As nlohmann::json::parse(), which gets whatever the host leaves undone.
inline nlohmann::json parse(const abi::Host& host, std::string_view text) {
  using Parsed = std::optional<nlohmann::json>;
  Parsed parsed;
  const auto take = [](void* target, const abi::Token* tokens) {
    try {
      static_cast<Parsed*>(target)->emplace(take_value(tokens));
    } catch (const std::bad_alloc&) {
      return;  // no exception may cross the host
    }
  };
  host.parse(abi::text(text), take, &parsed);
  return parsed ? std::move(*parsed) : nlohmann::json::parse(text);
}

template <typename Number, typename... Format>
void append_number(std::string& out, Number number, Format... format) {
  std::array<char, 64> digits;
  const char* end = std::to_chars(digits.begin(), digits.end(), number, format...).ptr;
  out.append(digits.data(), end - digits.data());
}

// In the notation that dump() chooses, with the fewest digits that read back as the same number.
inline void append_double(std::string& out, double number) {
  const double size = std::abs(number);
  const bool is_plain = size == 0 || (size >= 1e-4 && size < 1e15);
  append_number(out, number, is_plain ? std::chars_format::fixed : std::chars_format::scientific);
  if (is_plain && number == std::trunc(number)) out += ".0";
}

// NOLINTNEXTLINE(misc-no-recursion)
inline void append_value(std::string& out, const nlohmann::json& value) {
  using Json = nlohmann::json;
  if (value.is_string()) {
    append_json_bytes(out, value.get_ref<const std::string&>());
  } else if (value.is_structured() && value.empty()) {
    out += value.is_object() ? "{}" : "[]";
  } else if (value.is_object()) {
    char before = '{';
    for (const auto& [name, member] : value.get_ref<const Json::object_t&>()) {
      out += std::exchange(before, ',');
      if (!append_if_text(out, name)) throw std::invalid_argument("a name in JSON must be UTF-8");
      out += ':';
      append_value(out, member);
    }
    out += '}';
  } else if (value.is_array()) {
    char before = '[';
    for (const Json& element : value.get_ref<const Json::array_t&>()) {
      out += std::exchange(before, ',');
      append_value(out, element);
    }
    out += ']';
  } else if (value.is_number_unsigned()) {
    append_number(out, value.get<std::uint64_t>());
  } else if (value.is_number_integer()) {
    append_number(out, value.get<std::int64_t>());
  } else if (value.is_number_float()) {
    if (!std::isfinite(value.get<double>())) {
      throw std::invalid_argument("JSON has no NaN or infinity; give null or a string instead");
    }
    append_double(out, value.get<double>());
  } else if (value.is_boolean()) {
    out += value.get<bool>() ? "true" : "false";
  } else {
    out += value.is_null() ? "null" : value.dump();
  }
}

}  // namespace detail

// Like dump(), but a string that is not UTF-8 becomes {"$bytes": ...} instead of an error, and
// NaN is an error instead of null.
inline std::string dump_exact(const nlohmann::json& value) {
  std::string text;
  detail::append_value(text, value);
  return text;
}

}  // namespace jobmill
