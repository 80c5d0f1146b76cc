// nlohmann/json, and exact bytes in it.
#pragma once

#include <jobmill/bytes.hpp>
#include <nlohmann/json.hpp>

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

namespace detail {
// NOLINTNEXTLINE(misc-no-recursion)
inline void wrap_raw_strings(nlohmann::json& value) {
  if (value.is_string()) value = bytes_to_json(value.get_ref<const std::string&>());
  if (!value.is_structured()) return;
  for (auto& element : value) wrap_raw_strings(element);
}
}  // namespace detail

// Like dump(), but a string that is not UTF-8 becomes {"$bytes": ...} instead of an error.
inline std::string dump_exact(const nlohmann::json& value) {
  try {
    return value.dump();
  } catch (const nlohmann::json::type_error&) {
    nlohmann::json wrapped = value;
    detail::wrap_raw_strings(wrapped);
    return wrapped.dump();
  }
}

}  // namespace jobmill
