// A job's arguments as the user gives them: key=text, key:=json, and --args.
#pragma once

#include <span>

#include "cli/command_line.hpp"
#include "cli/object_text.hpp"

namespace jobmill::cli {

ObjectText parse_pairs(std::span<const std::string> words);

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
