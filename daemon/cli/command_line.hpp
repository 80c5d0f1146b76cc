// The options of one command. Only the command that runs declares any, which keeps start-up
// short, and only this module includes CLI11, which keeps builds short.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/exit_codes.hpp"

namespace CLI {
class App;
}

namespace jobmill::cli {

using Words = std::vector<std::string>;

// Thrown by parse() once it has answered --help.
struct HelpShown {};

// Wrong usage throws Error.
class CommandLine {
 public:
  using Setter = std::function<void(const std::string&)>;

  CommandLine(Words words, std::string help_heading);
  ~CommandLine();

  // Titles the options that follow in the help.
  void group(const char* title) { group_ = title; }
  void flag(const char* names, const char* help, bool& target);
  void flag(const char* names, const char* help, const std::function<void()>& on_set);
  void option(const char* names, const char* value_name, const char* help, std::string& target);
  void option(const char* names, const char* value_name, const char* help, const Setter& set);

  // Each returns the words that are not options.
  Words parse(std::size_t most_words = Words().max_size());
  Words parse_until_first_word();            // that word starts a program, with options of its own
  Words parse_with_program(Words& program);  // the words after "--" go to `program`

  const std::string& socket() const { return socket_; }
  bool json() const { return json_; }

 private:
  bool note_names(const char* names);
  Words leftovers();
  void refuse_if_option(const std::string& word) const;

  Words words_;
  std::string help_heading_;
  std::unique_ptr<CLI::App> app_;
  std::vector<const char*> all_names_;
  const char* group_ = "Options";
  std::string socket_;
  bool json_ = false;
};

}  // namespace jobmill::cli
