#include "settings/node.hpp"

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>

#include <filesystem>
#include <jobmill/bytes.hpp>
#include <optional>
#include <set>
#include <sstream>

#include "base/text.hpp"
#include "base/units.hpp"
#include "protocol/json_text.hpp"

namespace jobmill::settings {
namespace {

// Aliases can make a small file stand for a huge or endless value.
constexpr std::size_t kLongestJson = 4 * kMiB;
constexpr int kDeepestJson = 100;

bool is_json_scalar(const std::string& text) {
  if (text.empty() || text.find_first_not_of("0123456789+-.eE") != std::string::npos) {
    return text == "true" || text == "false";
  }
  try {
    return protocol::JsonReader().read(text).is_number();
  } catch (const Error&) {
    return false;
  }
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
  std::istringstream input(text);
  YAML::Parser parser(input);
  DocumentStarts starts;
  const bool has_second = parser.HandleNextDocument(starts) && parser.HandleNextDocument(starts);
  return has_second ? std::optional(starts.line) : std::nullopt;
}

// For the slips that yaml-cpp's own messages do not explain.
std::string advice_at(std::string_view text, const YAML::Mark& mark) {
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
  if (text.find('\n') == std::string::npos && trimmed(text).find('\r') != std::string_view::npos &&
      !file.empty()) {
    Node(YAML::Node(), 0, file, path)
        .refuse("its lines end with CR alone; save it with LF or CRLF");
  }
  try {
    if (const auto line = line_of_second_document(text)) {
      Node(YAML::Node(), *line, file, path)
          .refuse("a second document starts here; remove any `---`, and indent all sections alike");
    }
    return {YAML::Load(text), 0, file, path};
  } catch (const YAML::Exception& error) {
    Node(YAML::Node(), error.mark.line, file, path)
        .refuse("not valid YAML: " + printable(error.msg) + advice_at(text, error.mark));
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

void Node::for_each_entry(const std::function<void(const std::string&, const Node&)>& visit) const {
  if (value_.IsNull()) return;
  if (!value_.IsMap()) refuse("expected keys with values, as in {name: value}");
  std::set<std::string> seen;
  for (const auto& entry : value_) {
    const int line = entry.first.Mark().line;
    const std::string name = Node(entry.first, line, file_, key_).text();
    const Node value(entry.second, line, file_, key_.empty() ? name : key_ + "." + name);
    if (!seen.insert(name).second) value.refuse("this key is given twice");
    visit(name, value);
  }
}

std::vector<Node> Node::elements() const {
  if (!value_.IsSequence() && !value_.IsNull()) refuse("expected a list, as in [a, b]");
  std::vector<Node> nodes;
  for (const YAML::Node& element : value_) {
    nodes.push_back({element, element.Mark().line, file_, key_});
  }
  return nodes;
}

std::string Node::text() const {
  if (value_.IsMap()) refuse("expected a single value; put text with braces in quotes");
  if (!value_.IsScalar()) refuse("expected a single value");
  if (!is_utf8(value_.Scalar())) refuse("this is not UTF-8; save the file as UTF-8");
  return value_.Scalar();
}

std::vector<std::string> Node::texts() const {
  std::vector<std::string> all;
  for (const Node& element : elements()) all.push_back(element.text());
  return all;
}

std::string Node::path() const {
  if (text().empty()) refuse("expected a path");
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
  append_json(out, 0);
  return out;
}

void Node::append_json(std::string& out, int depth) const {
  if (depth > kDeepestJson || out.size() > kLongestJson) refuse("this value is too large");
  const auto close = [&out](char bracket) {
    if (out.back() == ',') out.pop_back();
    out += bracket;
  };
  if (value_.IsNull()) {
    out += "null";
  } else if (value_.IsScalar()) {
    const bool unquoted = value_.Tag() == "?";
    out += unquoted && is_json_scalar(text()) ? text() : json_string(text());
  } else if (value_.IsSequence()) {
    out += '[';
    for (const Node& element : elements()) {
      element.append_json(out, depth + 1);
      out += ',';
    }
    close(']');
  } else {
    out += '{';
    for_each_entry([&](const std::string& name, const Node& value) {
      out += json_string(name) + ':';
      value.append_json(out, depth + 1);
      out += ',';
    });
    close('}');
  }
}

}  // namespace jobmill::settings
