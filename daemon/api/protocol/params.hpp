// Typed parameters. Everything here throws an Error that names the parameter.
#pragma once

#include <optional>
#include <vector>

#include "engine/record.hpp"
#include "protocol/json_text.hpp"

namespace jobmill::protocol {

inline constexpr std::size_t kLongestName = 255;

// A value with its name, for messages.
struct Param {
  std::string_view name;
  JsonValue value;

  bool flag() const;
  std::string_view text() const;
  std::string_view label() const;  // 1 to kLongestName bytes
  std::string bytes() const;       // a string or {"$bytes": ...}
  std::int64_t integer(std::int64_t least, std::int64_t most) const;
  double fraction() const;  // from 0 to 1
  Duration seconds() const;
  WallTime time() const;

  [[noreturn]] void refuse(std::string_view expected) const;
};

[[noreturn]] void refuse_unknown(std::string_view name, const std::vector<std::string>& known);

// The parameters of one call. Ask for each that the method has, then call finish().
class Params {
 public:
  // Where `user` is a name, the caller has looked it up: `named_user` is what that gave.
  explicit Params(JsonValue object, std::optional<engine::UserId> named_user = std::nullopt);

  // Null counts as absent.
  std::optional<Param> get(std::string_view name);
  Param require(std::string_view name);
  bool flag(std::string_view name);
  std::optional<std::string_view> json(std::string_view name);  // any value, even null
  std::string_view require_json(std::string_view name);
  std::optional<Duration> seconds(std::string_view name);

  std::optional<engine::UserId> user();
  engine::Filter filter();

  // For a method that has a reader of its own.
  JsonValue object() const { return object_; }

  // Refuses any parameter that was not asked for.
  void finish() const;

 private:
  JsonValue object_;
  std::optional<engine::UserId> named_user_;
  std::vector<std::string> known_;
};

std::string format_time(WallTime time);

}  // namespace jobmill::protocol
