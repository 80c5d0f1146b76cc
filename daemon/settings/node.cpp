#include "settings/node.hpp"

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>

#include <algorithm>
#include <filesystem>
#include <jobmill/bytes.hpp>
#include <optional>
#include <ranges>
#include <set>
#include <sstream>

#include "base/text.hpp"
#include "base/units.hpp"
#include "settings/scalar.hpp"

namespace jobmill::settings {
namespace {

// Aliases can make a small file stand for a huge or endless value.
constexpr std::size_t kLongestJson = 4 * kMiB;
constexpr int kDeepestJson = 100;

constexpr std::string_view kCoreTags = "tag:yaml.org,2002:";

// yaml-cpp gives "?" for a plain value and "!" for one in quotes.
bool has_known_tag(const YAML::Node& value) {
  const std::string& tag = value.Tag();
  if (tag.empty() || tag == "?" || tag == "!") return true;
  return tag.starts_with(kCoreTags) &&
         std::ranges::contains(split("str int float bool map seq merge", ' '),
                               tag.substr(kCoreTags.size()));
}

bool is_marked_as_text(const YAML::Node& value) {
  return value.Tag() == "!" || value.Tag() == std::string(kCoreTags) + "str";
}

bool is_merge_key(const YAML::Node& key) {
  return key.IsScalar() && key.Scalar() == "<<" && !is_marked_as_text(key);
}

// In UTF-16, a NUL stands between CR and LF.
bool has_lone_cr(std::string_view text) {
  const auto is_lone = [](char first, char second) {
    return first == '\r' && second != '\n' && second != '\r' && second != '\0';
  };
  return std::ranges::adjacent_find(text, is_lone) != text.end();
}

struct DocumentStarts final : YAML::EventHandler {
  using Mark = const YAML::Mark&;
  using Text = const std::string&;

  void OnDocumentStart(Mark mark) override { line = mark.line; }
  void OnDocumentEnd() override {}
  void OnNull(Mark, YAML::anchor_t) override {}
  void OnAlias(Mark, YAML::anchor_t) override {}
  void OnScalar(Mark, Text, YAML::anchor_t, Text) override {}
  void OnSequenceStart(Mark, Text, YAML::anchor_t, YAML::EmitterStyle::value) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(Mark, Text, YAML::anchor_t, YAML::EmitterStyle::value) override {}
  void OnMapEnd() override {}

  int line = 0;
};

// YAML::Load() would ignore it, and YAML::LoadAll() never returns from a stray comma.
std::optional<int> line_of_second_document(const std::string& text) {
  // yaml-cpp notices a quote that is left open only if the text ends without a line end.
  std::istringstream input(text.substr(0, text.find_last_not_of(" \t\r\n") + 1));
  YAML::Parser parser(input);
  DocumentStarts starts;
  const bool has_second = parser.HandleNextDocument(starts) && parser.HandleNextDocument(starts);
  return has_second ? std::optional(starts.line) : std::nullopt;
}

// For the slips that yaml-cpp's own messages do not explain.
std::string advice_at(std::string_view text, const YAML::Exception& error) {
  if (error.msg == YAML::ErrorMsg::EOF_IN_SCALAR) return "; a quote above this line is not closed";
  const YAML::Mark& mark = error.mark;
  const auto lines = split(without_byte_order_mark(text), '\n');
  if (mark.line < 0 || mark.line >= std::ssize(lines)) return "";
  const std::string_view line = lines[mark.line];
  if (line.starts_with('\t')) return "; indent with spaces, not tabs";
  const std::string_view rest = line.substr(std::min<std::size_t>(mark.column, line.size()));
  const bool is_special = rest.starts_with('*') || rest.starts_with('@');
  return is_special ? "; put a value that starts with * or @ in quotes" : "";
}

}  // namespace

Node Node::parse(const std::string& text, const std::string& file, const std::string& path) {
  // yaml-cpp would take all that follows a comment for more of it.
  if (!file.empty() && has_lone_cr(text)) {
    Node(YAML::Node(), 0, file, path).refuse(std::string(kLinesEndWithCr));
  }
  // In UTF-16 and UTF-32 the first comes within a character or two.
  constexpr std::size_t kWidestStart = 8;
  if (const std::size_t nul = text.find('\0'); nul != std::string::npos && nul >= kWidestStart) {
    Node(YAML::Node(), 0, file, path).refuse("it holds a NUL byte");
  }
  try {
    if (const auto line = line_of_second_document(text)) {
      Node(YAML::Node(), *line, file, path)
          .refuse("a second document starts here; remove any `---`, and indent all sections alike");
    }
    return {YAML::Load(text), 0, file, path};
  } catch (const YAML::Exception& error) {
    Node(YAML::Node(), error.mark.line, file, path)
        .refuse("not valid YAML: " + printable(error.msg) + advice_at(text, error));
  }
}

void Node::refuse(const std::string& cause) const {
  const std::string place = file_.empty() ? "" : fmt::format("{}:{}: ", file_, line_ + 1);
  throw Placed(place + (key_.empty() ? "" : printable(key_) + ": ") + cause);
}

void Node::read(const Readers& readers) const {
  for_each_entry([&](const std::string& name, const Node& value) {
    const auto reader = readers.find(name);
    if (reader == readers.end()) {
      Node(value_, value.line_, file_, key_)
          .refuse("unknown key " + quoted_name(name) + suggestion(name, keys_of(readers)));
    }
    value.here([&] { reader->second(value); });
  });
}

// A map's own keys come first, and then those of the maps that it merges, in their order.
void Node::for_each_entry(const std::function<void(const std::string&, const Node&)>& visit) const {
  std::set<std::string> visited;
  std::set<int> merged;  // where the maps start, since aliases can name one many times
  std::vector<Node> maps{*this};
  while (!maps.empty()) {
    const Node map = maps.back();
    maps.pop_back();
    if (map.value_.IsNull()) continue;
    if (!map.value_.IsMap()) map.refuse("expected keys with values, as in {name: value}");
    if (!merged.insert(map.value_.Mark().pos).second) continue;
    map.check_tag();

    std::set<std::string> own;
    for (const auto& entry : map.value_) {
      const int line = entry.first.Mark().line;
      const std::string name = Node(entry.first, line, file_, key_).text();
      const Node value(entry.second, line, file_, key_.empty() ? name : key_ + "." + name);
      if (!own.insert(name).second) value.refuse("this key is given twice");
      if (is_merge_key(entry.first)) {
        const auto sources = entry.second.IsSequence() ? value.elements() : std::vector{value};
        for (const Node& source : std::views::reverse(sources)) maps.push_back(source);
      } else if (visited.insert(name).second) {
        visit(name, value);
      }
    }
  }
}

void Node::check_tag() const {
  if (has_known_tag(value_)) return;
  refuse("the tag " + quoted_name(value_.Tag()) + " has no meaning here; put text in quotes");
}

std::vector<Node> Node::elements() const {
  if (!value_.IsSequence() && !value_.IsNull()) refuse("expected a list, as in [a, b]");
  check_tag();
  std::vector<Node> nodes;
  for (const YAML::Node& element : value_) {
    nodes.push_back({element, element.Mark().line, file_, key_});
  }
  return nodes;
}

std::string Node::text() const {
  if (value_.IsMap()) refuse("expected a single value; put text with braces in quotes");
  if (!value_.IsScalar()) refuse("expected a single value");
  check_tag();
  if (!is_utf8(value_.Scalar())) refuse("this is not UTF-8; save the file as UTF-8");
  return value_.Scalar();
}

std::vector<std::string> Node::texts() const {
  std::vector<std::string> all;
  for (const Node& element : elements()) all.push_back(element.text());
  return all;
}

std::string Node::path() const {
  if (text().empty() || text().contains('\0')) refuse("expected a path");
  if (text().starts_with("~/")) refuse("only a shell expands ~; write the home folder out");
  const auto folder = std::filesystem::absolute(file_.empty() ? "." : file_).parent_path();
  return folder / text();
}

bool Node::flag() const {
  bool value = false;
  if (!YAML::convert<bool>::decode(value_, value)) refuse("expected true or false");
  return value;
}

std::size_t Node::count(std::size_t least, std::size_t most) const {
  const std::size_t value = here([this] { return parse_count(text()); });
  if (value < least || value > most) refuse(fmt::format("must be from {} to {}", least, most));
  return value;
}

std::size_t Node::size(std::size_t least) const {
  const std::size_t value = here([this] { return parse_size(text()); });
  if (value < least) refuse("must be at least " + format_size(least));
  return value;
}

Duration Node::duration(Duration least) const {
  const Duration value = here([this] { return parse_duration(text()); });
  if (value < least) refuse("must be at least " + format_duration(least));
  return value;
}

bool Node::is_either(const std::string& chosen, const std::string& other) const {
  if (text() != chosen && text() != other) {
    refuse(fmt::format("must be {} or {}, not {}", other, chosen, quoted_name(text())));
  }
  return text() == chosen;
}

std::string Node::json() const {
  std::string out;
  append_json(out, Scalars::kTyped, 0);
  return out;
}

std::string Node::outline() const {
  std::string out;
  append_json(out, Scalars::kAsWritten, 0);
  return out;
}

std::string Node::scalar_json(Scalars scalars) const {
  if (is_marked_as_text(value_)) return json_string(text());
  if (scalars == Scalars::kAsWritten) return text();
  const auto typed = here([this] { return plain_scalar_json(text()); });
  if (!typed && value_.Tag() != "?") refuse(quoted_name(text()) + " does not fit its tag");
  return typed.value_or(json_string(text()));
}

void Node::append_json(std::string& out, Scalars scalars, int depth) const {
  if (depth > kDeepestJson || out.size() > kLongestJson) refuse("this value is too large");
  const auto close = [&out](char bracket) {
    if (out.back() == ',') out.pop_back();
    out += bracket;
  };
  if (value_.IsNull()) {
    out += "null";
  } else if (value_.IsScalar()) {
    out += scalar_json(scalars);
  } else if (value_.IsSequence()) {
    out += '[';
    for (const Node& element : elements()) {
      element.append_json(out, scalars, depth + 1);
      out += ',';
    }
    close(']');
  } else {
    out += '{';
    for_each_entry([&](const std::string& name, const Node& value) {
      out += json_string(name) + ':';
      value.append_json(out, scalars, depth + 1);
      out += ',';
    });
    close('}');
  }
}

}  // namespace jobmill::settings
