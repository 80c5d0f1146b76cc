// A job's arguments as the user gives them: key=text, key:=json, key@=FILE and --args.
#pragma once

#include <span>

#include "cli/command_line.hpp"
#include "cli/object_text.hpp"

namespace jobmill::cli {

ObjectText parse_pairs(std::span<const std::string> words);

// For what a file holds: a string if it is text, or else {"$bytes": ...}. Zeros are UTF-8, but in
// a string each would take six bytes.
std::string json_for_content(std::string_view content);

// The checked JSON text of an option's value, where "-" stands for stdin.
std::string json_option(const std::string& value);

// All of stdin, up to what one call can carry.
std::string read_whole_stdin();

class JobArguments {
 public:
  explicit JobArguments(CommandLine& line);

  // What --args gave, with the pairs on top.
  std::string text(std::span<const std::string> pairs) const;

 private:
  std::string given_ = "{}";
};

}  // namespace jobmill::cli
