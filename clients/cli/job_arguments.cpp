#include "cli/job_arguments.hpp"

#include <fcntl.h>

#include <filesystem>
#include <jobmill/bytes.hpp>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/line_reader.hpp"

namespace jobmill::cli {

namespace {

std::string read_whole(int descriptor, const std::string& name) {
  ByteBuffer content;
  while (read_more(descriptor, content)) {
    if (content.size() > kMaxLineBytes) {
      throw Error(name + " has more than the " + format_size(kMaxLineBytes) +
                  " that a job can hold; pass a file's path instead");
    }
  }
  return std::string(content.view());
}

std::string read_argument_file(const std::string& path) {
  if (path == "-") return read_whole_stdin();
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw_errno("cannot open " + quoted_name(path));
  if (std::filesystem::is_directory(path)) throw Error(quoted_name(path) + " is a folder");
  return read_whole(file.get(), quoted_name(path));
}

std::string checked_json_of(std::string_view key, std::string_view value) {
  try {
    client::check_json(value);
  } catch (const std::invalid_argument& error) {
    throw Error("the value of " + quoted_name(key) + " is " + error.what() +
                "; for text, write = in place of :=");
  }
  return std::string(trimmed(value));
}

}  // namespace

ObjectText parse_pairs(std::span<const std::string> words) {
  ObjectText pairs;
  for (const std::string_view word : words) {
    const std::size_t equals = word.find('=');
    std::string_view key = word.substr(0, equals);
    const bool is_json = key.ends_with(':');
    const bool is_file = key.ends_with('@');
    if (is_json || is_file) key.remove_suffix(1);
    if (equals == std::string_view::npos || key.empty() || !is_utf8(key) || key.starts_with('{')) {
      throw Error(quoted_name(word) +
                  " is not key=text, key:=json or key@=FILE; whole JSON goes in --args");
    }
    if (!pairs[key].text().empty()) throw Error(quoted_name(key) + " is given twice");
    const std::string_view value = word.substr(equals + 1);
    if (is_json) {
      pairs.json(key, checked_json_of(key, value));
    } else if (is_file) {
      pairs.json(key, json_for_content(read_argument_file(std::string(value))));
    } else {
      pairs.bytes(key, value);
    }
  }
  return pairs;
}

std::string json_for_content(std::string_view content) {
  constexpr std::size_t kLongestText = kMaxLineBytes - 256 * kKiB;  // the call has more in it
  if (!content.contains('\0')) {
    std::string text = json_bytes(content);
    if (text.size() <= std::max(kLongestText, content.size() / 3 * 4)) return text;
  }
  return R"({"$bytes":")" + encode_base64(content) + "\"}";
}

std::string json_option(const std::string& value) {
  const std::string content = value == "-" ? read_whole_stdin() : value;
  const std::string_view text = without_byte_order_mark(content);
  client::check_json(text);
  return std::string(trimmed(text));
}

std::string read_whole_stdin() {
  static bool has_been_read = false;
  if (has_been_read) throw Error("stdin can be read only once; put the other in a file");
  has_been_read = true;
  return read_whole(STDIN_FILENO, "stdin");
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
