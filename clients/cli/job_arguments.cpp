#include "cli/job_arguments.hpp"

#include <jobmill/bytes.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/line_reader.hpp"

namespace jobmill::cli {

ObjectText parse_pairs(std::span<const std::string> words) {
  ObjectText pairs;
  for (const std::string_view word : words) {
    const std::size_t equals = word.find('=');
    std::string_view key = word.substr(0, equals);
    const bool is_json = key.ends_with(':');
    if (is_json) key.remove_suffix(1);
    if (equals == std::string_view::npos || key.empty() || !is_utf8(key) || key.starts_with('{')) {
      throw Error(quoted_name(word) + " is not key=text or key:=json; whole JSON goes in --args");
    }
    if (!pairs[key].text().empty()) throw Error(quoted_name(key) + " is given twice");
    const std::string_view value = word.substr(equals + 1);
    try {
      if (is_json) client::check_json(value);
    } catch (const std::invalid_argument& error) {
      throw Error("the value of " + quoted_name(key) + " is " + error.what() +
                  "; for text, write = in place of :=");
    }
    pairs.json(key, is_json ? std::string(trimmed(value)) : json_bytes(value));
  }
  return pairs;
}

std::string json_option(const std::string& value) {
  const std::string content = value == "-" ? read_whole_stdin() : value;
  const std::string_view text = without_byte_order_mark(content);
  client::check_json(text);
  return std::string(trimmed(text));
}

std::string read_whole_stdin() {
  ByteBuffer content;
  while (read_more(STDIN_FILENO, content)) {
    if (content.size() > kMaxLineBytes) {
      throw Error("stdin has more than the " + format_size(kMaxLineBytes) +
                  " that a job can hold; pass a file's path instead");
    }
  }
  return std::string(content.view());
}

JobArguments::JobArguments(CommandLine& line) {
  line.option("--args", "JSON", "The arguments as JSON; - reads stdin",
              [this](const std::string& value) { given_ = json_option(value); });
}

std::string JobArguments::text(std::span<const std::string> pairs) const {
  if (pairs.empty()) return given_;
  const JsonView given(given_);
  if (!given.is_object()) throw Error("key=value can only add to --args that are an object");
  return ObjectText().merge(given).merge(JsonView(parse_pairs(pairs).text())).text();
}

}  // namespace jobmill::cli
