// Reads a C++ value from JSON, and fails the job where nlohmann/json would quietly read another:
// it cuts 1.5 or 2^40 down to an int, takes an unknown name for an enum's first, and passes over
// a misspelt member of a struct.
#pragma once

#include <algorithm>
#include <cmath>
#include <jobmill/task_base.hpp>
#include <limits>

namespace jobmill {
namespace detail {

[[noreturn]] inline void refuse_misfit(const nlohmann::json& given, const std::string& place) {
  constexpr std::size_t kLongestShown = 100;
  const std::string shown = given.dump().substr(0, kLongestShown);
  throw std::out_of_range(shown + (place.empty() ? "" : " at " + place) +
                          " does not fit its C++ type");
}

// nlohmann/json's own comparison takes -1 for the largest unsigned number.
inline long double exact_number(const nlohmann::json& number) {
  if (number.is_number_unsigned()) return number.get<std::uint64_t>();
  if (number.is_number_integer()) return number.get<std::int64_t>();
  return number.get<double>();
}

// A float or a double may round what it is given, but not overflow.
inline bool is_same_number(const nlohmann::json& given, const nlohmann::json& kept) {
  const long double wanted = exact_number(given);
  const long double held = exact_number(kept);
  if (!kept.is_number_float()) {
    constexpr long double kFirstInexact = 1ULL << std::numeric_limits<double>::digits;
    const bool was_rounded = given.is_number_float() && std::abs(wanted) >= kFirstInexact;
    return wanted == held && !was_rounded;
  }
  return std::isfinite(held) &&
         (static_cast<double>(wanted) == held || static_cast<float>(wanted) == held);
}

// A set gives its elements back in an order of its own.
inline nlohmann::json sorted(nlohmann::json list) {
  auto& elements = list.get_ref<nlohmann::json::array_t&>();
  std::sort(elements.begin(), elements.end());
  return list;
}

struct Misfit {
  nlohmann::json given;
  std::string place{};  // as a JSON pointer
  bool is_unknown = false;
};

inline std::optional<Misfit> find_misfit(const nlohmann::json& given, const nlohmann::json& kept);

// NOLINTBEGIN(misc-no-recursion)
inline std::optional<Misfit> find_misfit_in_list(const nlohmann::json& given,
                                                 const nlohmann::json& kept) {
  if (given.size() != kept.size()) return Misfit{given};
  for (std::size_t index = 0; index < given.size(); ++index) {
    if (auto misfit = find_misfit(given[index], kept[index])) {
      misfit->place.insert(0, "/" + std::to_string(index));
      return misfit;
    }
  }
  return std::nullopt;
}

// What was given must be in what was kept, which may have more, such as a struct's defaults.
inline std::optional<Misfit> find_misfit(const nlohmann::json& given, const nlohmann::json& kept) {
  if (kept.is_object() && holds_bytes(kept) && holds_bytes(given)) return std::nullopt;  // a Bytes
  if (given.is_object() && kept.is_object()) {
    for (const auto& [name, member] : given.get_ref<const nlohmann::json::object_t&>()) {
      const auto found = kept.find(name);
      if (found == kept.end() && member.is_null()) continue;
      auto misfit = found == kept.end() ? Misfit{member, "", true} : find_misfit(member, *found);
      if (!misfit) continue;
      misfit->place.insert(0, "/" + name);
      return misfit;
    }
    return std::nullopt;
  }
  if (given.is_array() && kept.is_array()) {
    auto misfit = find_misfit_in_list(given, kept);
    const bool fits = !misfit || !find_misfit_in_list(sorted(given), sorted(kept));
    return fits ? std::nullopt : misfit;
  }
  const bool fits =
      given.is_number() && kept.is_number() ? is_same_number(given, kept) : given == kept;
  return fits ? std::nullopt : std::optional(Misfit{given});
}
// NOLINTEND(misc-no-recursion)

// Before the conversion, which is undefined for a number out of range.
template <typename Number>
void check_range(const nlohmann::json& value) {
  if (!value.is_number()) return;
  const long double number = exact_number(value);
  using Limits = std::numeric_limits<Number>;
  if (number < Limits::lowest() || number > Limits::max()) refuse_misfit(value, "");
}

template <typename Type>
Type read_checked(const nlohmann::json& value) {
  if constexpr (std::is_same_v<Type, std::string> || std::is_same_v<Type, Bytes>) {
    return bytes_from_json(value);
  } else if constexpr (std::is_same_v<Type, nlohmann::json> ||
                       !std::is_constructible_v<nlohmann::json, const Type&>) {
    return value.get<Type>();  // there is no way back, so its own from_json() is the only judge
  } else {
    if constexpr (std::is_arithmetic_v<Type>) check_range<Type>(value);
    Type converted = value.get<Type>();
    if (const auto misfit = find_misfit(value, nlohmann::json(std::as_const(converted)))) {
      if (misfit->is_unknown) throw std::out_of_range("unknown member " + misfit->place);
      refuse_misfit(misfit->given, misfit->place);
    }
    return converted;
  }
}

// nlohmann/json's messages start with a code, which says nothing to a caller.
inline std::string cause_in(const std::exception& error) {
  const std::string text = error.what();
  return text.starts_with("[json.exception.") ? text.substr(text.find("] ") + 2) : text;
}

// The command line's `level=3` is text. Nothing unless `value` reads as such a slip.
inline std::string advice_for_text(const std::string& key, const nlohmann::json& value) {
  constexpr std::size_t kLongestShown = 40;
  if (!value.is_string()) return "";
  const auto& text = value.get_ref<const std::string&>();
  if (text.starts_with('"') || !nlohmann::json::accept(text)) return "";
  const bool needs_quotes =
      text.size() > kLongestShown || text.find_first_of("[{ ") != std::string::npos;
  return "; on the command line, write " + key + ":=" + (needs_quotes ? "'JSON'" : text);
}

// The error does not name the member, so this tries which of the texts must be JSON: one, or all.
template <typename Struct>
std::string advice_for_members(const nlohmann::json& object) {
  constexpr std::size_t kMostMembers = 100;
  const auto fits = [](const nlohmann::json& changed) {
    try {
      read_checked<Struct>(changed);
      return true;
    } catch (const std::exception&) {
      return false;
    }
  };
  if (object.size() > kMostMembers) return "";
  nlohmann::json all_changed = object;
  std::string for_all;
  for (const auto& [key, value] : object.get_ref<const nlohmann::json::object_t&>()) {
    std::string advice = advice_for_text(key, value);
    if (advice.empty()) continue;
    nlohmann::json changed = object;
    all_changed[key] = changed[key] = nlohmann::json::parse(value.get_ref<const std::string&>());
    if (fits(changed)) return advice;
    for_all += advice;
  }
  return !for_all.empty() && fits(all_changed) ? for_all : "";
}

template <typename Type>
Type read_member(const nlohmann::json& value, const std::string& key, const std::string& what) {
  try {
    return read_checked<Type>(value);
  } catch (const std::exception& error) {
    throw PermanentError(what + ": " + cause_in(error) + advice_for_text(key, value));
  }
}

}  // namespace detail

// As value.get<Type>(), if the result converts back to what was given. Throws PermanentError,
// which starts with `what`.
template <typename Type>
Type checked_value(const nlohmann::json& value, const std::string& what) {
  try {
    return detail::read_checked<Type>(value);
  } catch (const std::exception& error) {
    throw PermanentError(what + ": " + detail::cause_in(error));
  }
}

// The same for one member of a task's arguments or a plugin's settings.
template <typename Type>
Type checked(const nlohmann::json& object, const std::string& key) {
  const auto found = object.find(key);
  if (found == object.end()) throw PermanentError("key '" + key + "' not found");
  return detail::read_member<Type>(*found, key, "'" + key + "'");
}

template <typename Type>
Type checked(const nlohmann::json& object, const std::string& key, Type if_absent) {
  return object.contains(key) ? checked<Type>(object, key) : if_absent;
}

}  // namespace jobmill
