// The options of one command, with those that every command has.
#pragma once

#include <string>

#include "base/exit_codes.hpp"
#include "base/option_parser.hpp"

namespace jobmill::cli {

// Thrown by parse() once it has answered --help.
struct HelpShown {};

// Takes out the first word other than the options that every command has.
std::string take_first_word(Words& words);

// Wrong usage throws Error.
class CommandLine : public OptionParser {
 public:
  CommandLine(Words words, std::string help_heading);
  CommandLine(const CommandLine&) = delete;
  CommandLine& operator=(const CommandLine&) = delete;

  // Each returns the words that are not options.
  Words parse(std::size_t most_words = Words().max_size());
  // At most one word, which may be a negative number.
  Words parse_value();
  Words parse_until_first_word();            // that word starts a program, with options of its own
  Words parse_with_program(Words& program);  // the words after "--" go to `program`

  // Takes out the word that names what a command is to do, so that its options can depend on it.
  // Empty if there is none.
  std::string take_action();

  const std::string& socket() const { return socket_; }
  bool json() const { return json_; }

 private:
  Words words_;
  std::string help_heading_;
  std::string socket_;
  bool json_ = false;
};

}  // namespace jobmill::cli
