#include "protocol/params.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>
#include <jobmill/bytes.hpp>

#include "base/error.hpp"
#include "base/rfc3339.hpp"
#include "base/text.hpp"

namespace jobmill::protocol {
namespace {

template <typename Number>
std::optional<Number> number_in(JsonValue value) {
  if (!value.is_number()) return std::nullopt;
  const std::string_view text = value.raw();
  Number number{};
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && rest == text.end() ? std::optional(number) : std::nullopt;
}

template <typename Choice, typename Names>
Choice choice_in(const Param& param, const Names& names) {
  const auto found = std::ranges::find(names, param.value.is_string() ? param.text() : "");
  if (found == names.end()) param.refuse(fmt::format("one of {}", fmt::join(names, ", ")));
  return static_cast<Choice>(found - names.begin());
}

engine::UserId user_in(const Param& param, std::optional<engine::UserId> user) {
  if (param.value.is_number()) return param.integer(0, UINT32_MAX);
  if (!user) param.refuse("the name or the uid of a user");
  return *user;
}

}  // namespace

void Param::refuse(std::string_view expected) const {
  throw Error(fmt::format("'{}' must be {}, not {}", name, expected, quoted_name(value.raw())));
}

bool Param::flag() const {
  if (!value.is_boolean()) refuse("true or false");
  return value.raw() == "true";
}

std::string_view Param::text() const {
  if (!value.is_string()) refuse("a string");
  return value.string();
}

std::string_view Param::label() const {
  const std::string_view given = text();
  if (given.empty() || given.size() > kLongestName) refuse("a string of 1 to 255 bytes");
  return given;
}

std::string Param::bytes() const {
  const JsonValue encoded = value["$bytes"];
  if (!encoded.is_string()) return std::string(text());
  try {
    return decode_base64(encoded.string());
  } catch (const std::invalid_argument&) {
    refuse("a string, or $bytes in base64");
  }
}

std::int64_t Param::integer(std::int64_t least, std::int64_t most) const {
  const auto number = number_in<std::int64_t>(value);
  if (!number || *number < least || *number > most) {
    refuse(fmt::format("an integer from {} to {}", least, most));
  }
  return *number;
}

double Param::fraction() const {
  const auto number = number_in<double>(value);
  if (!number || *number < 0 || *number > 1) refuse("a number from 0 to 1");
  return *number;
}

Duration Param::seconds() const {
  const auto number = number_in<double>(value);
  if (!number || *number < 0 || *number > to_seconds(kLongestDuration)) {
    refuse("a number of seconds, from 0 to 100 years");
  }
  return from_seconds(*number);
}

WallTime Param::time() const {
  constexpr std::chrono::sys_days kLatest{std::chrono::year(2200) / 1 / 1};
  const auto given = parse_rfc3339(value.is_string() ? text() : "");
  if (!given || *given < WallTime() || *given > kLatest) {
    refuse("an RFC 3339 time from 1970 to 2199, such as 2030-01-31T12:00:00Z");
  }
  return *given;
}

void refuse_unknown(std::string_view name, const std::vector<std::string>& known) {
  throw Error("unknown parameter " + quoted_name(name) + suggestion(name, known));
}

Params::Params(JsonValue object, std::optional<engine::UserId> named_user)
    : object_(object), named_user_(named_user) {
  constexpr int kMostParameters = 64;  // each get() looks at them all
  int count = 0;
  if (!object.is_object()) return;
  object.for_each_member([&count](std::string_view, JsonValue) {
    if (++count > kMostParameters) throw Error("there are more parameters than any method has");
  });
}

std::optional<Param> Params::get(std::string_view name) {
  known_.emplace_back(name);
  const JsonValue value = object_[name];
  return value.is_null() ? std::nullopt : std::optional(Param{name, value});
}

Param Params::require(std::string_view name) {
  if (const auto param = get(name)) return *param;
  throw Error(fmt::format("the parameter '{}' is missing", name));
}

bool Params::flag(std::string_view name) {
  const auto param = get(name);
  return param && param->flag();
}

std::optional<std::string_view> Params::json(std::string_view name) {
  known_.emplace_back(name);
  const JsonValue value = object_[name];
  return value.present() ? std::optional(value.raw()) : std::nullopt;
}

std::string_view Params::require_json(std::string_view name) {
  if (const auto text = json(name)) return *text;
  throw Error(fmt::format("the parameter '{}' is missing", name));
}

std::optional<Duration> Params::seconds(std::string_view name) {
  const auto param = get(name);
  return param ? std::optional(param->seconds()) : std::nullopt;
}

std::optional<engine::UserId> Params::user() {
  const auto param = get("user");
  return param ? std::optional(user_in(*param, named_user_)) : std::nullopt;
}

engine::Filter Params::filter() {
  engine::Filter filter;
  if (const auto task = get("task")) filter.task = task->label();
  if (const auto tag = get("tag")) filter.tag = tag->label();
  filter.user = user();
  if (const auto since = get("since")) filter.since = since->time();
  if (const auto before = get("before")) filter.before = before->time();
  if (const auto since = get("finished_since")) filter.finished_since = since->time();
  if (const auto key = get("key")) filter.key = key->label();
  if (const auto parent = get("parent")) filter.parent = parent->label();
  if (const auto kind = get("error_kind")) {
    filter.error_kind = choice_in<engine::Kind>(*kind, engine::kKindNames);
  }
  if (const auto states = get("state")) {
    const auto add = [&filter](JsonValue state) {
      filter.states |=
          engine::Filter::bit(choice_in<engine::State>({"state", state}, engine::kStateNames));
    };
    if (states->value.is_array()) states->value.for_each_element(add);
    if (filter.states == 0) add(states->value);
  }
  return filter;
}

void Params::finish() const {
  if (!object_.is_object()) return;
  object_.for_each_member([this](std::string_view name, JsonValue) {
    if (!std::ranges::contains(known_, name)) refuse_unknown(name, known_);
  });
}

std::string format_time(WallTime time) { return format_rfc3339(time); }

}  // namespace jobmill::protocol
