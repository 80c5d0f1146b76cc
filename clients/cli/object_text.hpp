// Builds a JSON object as text, so that what the user typed reaches the task unchanged.
#pragma once

#include <jobmill/json_view.hpp>
#include <string>
#include <utility>
#include <vector>

#include "base/clock.hpp"

namespace jobmill::cli {

using client::JsonMembers;
using client::JsonView;

// Setting a key again replaces its value.
class ObjectText {
 public:
  ObjectText& json(std::string_view key, std::string_view text);
  ObjectText& bytes(std::string_view key, std::string_view value);
  ObjectText& seconds(std::string_view key, Duration duration);
  ObjectText& append(std::string_view key, std::string_view element);  // to a list, as JSON
  ObjectText& merge(JsonView object);

  bool empty() const { return members_.empty(); }
  std::size_t size() const { return members_.size(); }
  JsonView operator[](std::string_view key) const;

  std::string text() const;

  // The text up to the value of one more member; the caller adds that and the closing brace.
  std::string opening(std::string_view last_key) const;

 private:
  std::string& value_of(std::string written_key);

  std::vector<std::pair<std::string, std::string>> members_;  // both as JSON text
};

}  // namespace jobmill::cli
