#include "cli/object_text.hpp"

#include <jobmill/bytes.hpp>

#include "base/json_object.hpp"

namespace jobmill::cli {

ObjectText& ObjectText::json(std::string_view key, std::string_view text) {
  value_of(json_string(key)) = text;
  return *this;
}

ObjectText& ObjectText::bytes(std::string_view key, std::string_view value) {
  return json(key, json_bytes(value));
}

ObjectText& ObjectText::seconds(std::string_view key, Duration duration) {
  return json(key, json_scalar(to_seconds(duration)));
}

ObjectText& ObjectText::append(std::string_view key, std::string_view element) {
  std::string& list = value_of(json_string(key));
  if (list.empty()) {
    list = "[";
  } else {
    list.back() = ',';
  }
  (list += element) += ']';
  return *this;
}

ObjectText& ObjectText::merge(JsonView object) {
  for (JsonMembers members(object); members.next();) {
    value_of('"' + std::string(members.key()) + '"') = members.value().text();
  }
  return *this;
}

JsonView ObjectText::operator[](std::string_view key) const {
  const std::string written_key = json_string(key);
  for (const auto& [name, value] : members_) {
    if (name == written_key) return JsonView(value);
  }
  return {};
}

std::string ObjectText::text() const {
  JsonObject object;
  for (const auto& [key, value] : members_) object.copy(key, value);
  return object.close();
}

std::string ObjectText::opening(std::string_view last_key) const {
  std::string start = text();
  start.pop_back();
  return start + (empty() ? "" : ",") + json_string(last_key) + ':';
}

std::string& ObjectText::value_of(std::string written_key) {
  for (auto& [name, value] : members_) {
    if (name == written_key) return value;
  }
  return members_.emplace_back(std::move(written_key), "").second;
}

}  // namespace jobmill::cli
