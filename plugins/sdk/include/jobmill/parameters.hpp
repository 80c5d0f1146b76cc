// What a task says of its parameters, for `jobmill tasks`, completion and the dashboard's form.
// Include <jobmill/task.hpp> to use it.
#pragma once

#include <filesystem>
#include <jobmill/json.hpp>
#include <optional>
#include <ranges>
#include <vector>

namespace jobmill {

struct Parameter {
  explicit Parameter(std::string_view given_name) : name(given_name) {}

  std::string name;
  std::string type;  // empty if it may be anything
  std::optional<bool> is_required;
  std::optional<nlohmann::json> default_value;
};

namespace detail {

template <typename Type>
inline constexpr bool kIsOptional = false;
template <typename Type>
inline constexpr bool kIsOptional<std::optional<Type>> = true;

template <typename Type>
const char* type_name() {
  if constexpr (kIsOptional<Type>) {
    return type_name<typename Type::value_type>();
  } else if constexpr (std::is_same_v<Type, Bytes>) {
    return "bytes";
  } else if constexpr (std::is_same_v<Type, std::filesystem::path>) {
    return "path";
  } else if constexpr (std::is_same_v<Type, nlohmann::json>) {
    return "";
  } else if constexpr (std::is_convertible_v<Type, std::string_view>) {
    return "string";
  } else if constexpr (std::is_same_v<Type, bool>) {
    return "boolean";
  } else if constexpr (std::is_arithmetic_v<Type>) {
    return std::is_integral_v<Type> ? "integer" : "number";
  } else if constexpr (requires { typename Type::mapped_type; }) {
    return std::is_constructible_v<std::string, typename Type::key_type> ? "object" : "array";
  } else {
    return std::ranges::range<Type> ? "array" : "";
  }
}

inline const char* type_name_of(const nlohmann::json& sample) {
  if (sample.is_null()) return "";
  if (sample.is_number_integer()) return "integer";
  return sample.is_object() && holds_bytes(sample) ? "bytes" : sample.type_name();
}

// Learns whether the member may be left out, and what it then is, by leaving it out.
template <typename Struct>
void find_default(nlohmann::json sample, Parameter& member) {
  try {
    sample.erase(member.name);
    const nlohmann::json completed = sample.get<Struct>();
    member.is_required = false;
    member.default_value.emplace(completed.at(member.name));
  } catch (const nlohmann::json::out_of_range&) {
    member.is_required = member.is_required.value_or(true);
  } catch (const std::exception&) {
    return;  // its from_json() refuses the sample for some other reason
  }
}

// A struct has no list of its members, but its to_json() shows them.
template <typename Struct>
std::optional<std::vector<Parameter>> members_of() {
  try {
    const nlohmann::json sample = Struct();
    std::vector<Parameter> members;
    for (const auto& [name, value] : sample.get_ref<const nlohmann::json::object_t&>()) {
      members.emplace_back(name).type = type_name_of(value);
      find_default<Struct>(sample, members.back());
    }
    return members;
  } catch (const std::exception&) {
    return std::nullopt;  // it is not written as an object, or not while it is empty
  }
}

inline std::string parameters_json(const std::vector<Parameter>& parameters) {
  nlohmann::json list = nlohmann::json::array();
  for (const Parameter& parameter : parameters) {
    nlohmann::json& entry = list.emplace_back();
    entry["name"] = parameter.name;
    if (!parameter.type.empty()) entry["type"] = parameter.type;
    if (parameter.is_required) entry["required"] = *parameter.is_required;
    if (!parameter.default_value) continue;
    // JSON has no infinity, which is a fair default for a limit.
    const nlohmann::json& value = *parameter.default_value;
    if (!value.is_number() || std::isfinite(value.get<double>())) entry["default"] = value;
  }
  return dump_exact(list);
}

}  // namespace detail

// A parameter of this type, which must be given unless that is a std::optional.
template <typename Type>
Parameter parameter(const char* name) {
  Parameter made(name);
  made.type = detail::type_name<Type>();
  made.is_required = !detail::kIsOptional<Type>;
  return made;
}

// A parameter that may be left out.
template <typename Type>
Parameter parameter(const char* name, Type default_value) {
  Parameter made = parameter<Type>(name);
  made.is_required = false;
  made.default_value.emplace(std::move(default_value));
  return made;
}

}  // namespace jobmill
