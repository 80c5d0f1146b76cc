#include "commands/command.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/json_object.hpp"
#include "base/text.hpp"
#include "protocol/params.hpp"

namespace jobmill::commands {
namespace {

using protocol::JsonValue;

// The length of the "{name}" that the text starts with, or 0.
std::size_t placeholder_length(std::string_view text) {
  if (text.size() < 3 || text[0] != '{') return 0;
  const auto in_name = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '.' || letter == '-';
  };
  const auto* end = std::find_if_not(text.begin() + 1, text.end(), in_name);
  const bool closed = end != text.end() && *end == '}' && text[1] != '}' && text[1] != '.';
  return closed ? end - text.begin() + 1 : 0;
}

JsonValue step_into(JsonValue value, std::string_view part) {
  if (!value.is_array()) return value[part];
  JsonValue found;
  std::size_t index = 0;
  value.for_each_element([&](JsonValue element) {
    if (std::to_string(index++) == part) found = element;
  });
  return found;
}

class Filler {
 public:
  explicit Filler(const Values& values) : not_yet_(values.not_yet) {
    static thread_local protocol::JsonReader args_reader;
    static thread_local protocol::JsonReader prerequisites_reader;
    args_ = args_reader.read(values.args);
    if (!values.prerequisites.empty()) after_ = prerequisites_reader.read(values.prerequisites);
  }

  std::string argument(const Template& pattern) {
    std::string text;
    for (const Template::Piece& piece : pattern.pieces()) {
      text += piece.literal;
      if (!piece.name.empty()) text += value_of(piece.name);
    }
    const Template::Piece& first = pattern.pieces().front();
    if (text.starts_with('-') && first.literal.empty() && !options_ended_) {
      throw Error(fmt::format("the value for {{{}}} would be taken for an option: {}", first.name,
                              quoted_name(text)));
    }
    options_ended_ |= pattern.is_literal() && text == "--";
    return text;
  }

 private:
  std::string names_given() const {
    constexpr std::size_t kLongest = 200;
    std::string names;
    if (!args_.is_object()) return names;
    args_.for_each_member([&](std::string_view name, JsonValue /*value*/) {
      if (names.size() > kLongest) return;
      names.append(names.empty() ? "; the job has " : ", ").append(quoted_name(name));
    });
    return names;
  }

  std::string value_of(const std::string& name) const {
    if (!not_yet_.empty() && name.starts_with(not_yet_)) return "later";
    JsonValue value = args_;
    std::string_view path = name;
    if (constexpr std::string_view kAfter = "after.";
        after_.present() && path.starts_with(kAfter)) {
      value = after_;
      path.remove_prefix(kAfter.size());
    }
    for (const std::string_view part : split(path, '.')) value = step_into(value, part);
    if (value.is_null()) {
      throw Error(fmt::format("the argument '{}' is missing{}", name, names_given()));
    }
    if (value.is_number() || value.is_boolean()) return std::string(value.raw());
    std::string bytes = protocol::Param{name, value}.bytes();
    if (bytes.contains('\0')) {
      throw Error(
          fmt::format("the argument '{}' holds a NUL, which no program can be given", name));
    }
    return bytes;
  }

  std::string_view not_yet_;
  JsonValue args_;
  JsonValue after_;
  bool options_ended_ = false;
};

}  // namespace

Template::Template(std::string_view text) : pieces_(1) {
  while (!text.empty()) {
    std::string& literal = pieces_.back().literal;
    const std::size_t inner = text[0] == '{' ? placeholder_length(text.substr(1)) : 0;
    std::size_t length = literal.ends_with('$') ? 0 : placeholder_length(text);
    if (inner > 0 && text.substr(inner + 1).starts_with('}')) {
      literal += text.substr(1, inner);
      length = inner + 2;
    } else if (length > 0) {
      pieces_.back().name = text.substr(1, length - 2);
      pieces_.emplace_back();
    } else {
      literal += text[length++];
    }
    text.remove_prefix(length);
  }
}

std::string fill(const Command& command, const Values& values) {
  Filler filler(values);
  JsonObject args;
  args.list("argv", command.argv,
            [&filler](const Template& pattern) { return json_bytes(filler.argument(pattern)); });
  JsonObject env;
  for (const auto& [name, value] : command.env) env.raw(name, json_bytes(value));
  args.raw("env", env.close());
  if (command.args_on_stdin) args.text("stdin", std::string(values.args) + '\n');
  return args.close();
}

std::string parameters_json(const Command& command) {
  if (command.args_on_stdin) return "";
  std::vector<std::string_view> names;
  std::string list;
  for (const Template& argument : command.argv) {
    for (const Template::Piece& piece : argument.pieces()) {
      const std::string_view name = std::string_view(piece.name).substr(0, piece.name.find('.'));
      if (name.empty() || piece.name.starts_with("after.")) continue;
      // A number picks from a list, whose elements have no names.
      if (name.find_first_not_of("0123456789") == std::string_view::npos) return "";
      if (std::ranges::contains(names, name)) continue;
      names.push_back(name);
      JsonObject entry;
      entry.text("name", name).scalar("required", true);
      if (name == piece.name) entry.text("type", "string");
      list.append(list.empty() ? "" : ",").append(entry.close());
    }
  }
  return '[' + list + ']';
}

}  // namespace jobmill::commands
