// A program that the settings turn into a task. Its jobs run as `exec` jobs whose arguments are
// filled in from the job's own. A value stays inside its one argument and never meets a shell.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "protocol/json_text.hpp"

namespace jobmill::commands {

// One argument, such as "--size={image.width}". `{{a}}` is a literal `{a}`, and braces that hold
// no name, or follow a `$`, are literal too.
class Template {
 public:
  struct Piece {
    std::string literal;
    std::string name;  // follows the literal; empty in the last piece
  };

  explicit Template(std::string_view text);

  const std::vector<Piece>& pieces() const { return pieces_; }
  bool is_literal() const { return pieces_.size() == 1; }

 private:
  std::vector<Piece> pieces_;
};

struct Command {
  std::vector<Template> argv;
  std::string cwd;
  bool in_callers_folder = false;  // whoever the caller is
  std::map<std::string, std::string> env;
  bool args_on_stdin = false;
  std::string description;
};

struct Values {
  std::string_view args;
  std::string_view prerequisites;  // what {after.N...} reads

  // While a job is only being checked: names that start with this have no value yet.
  std::string_view not_yet;
};

// The arguments for `exec`. Throws Error for a value that is missing or would become an option.
std::string fill(const Command& command, const Values& values);

// What its placeholders ask of a job's arguments, as the method `tasks` lists it. Empty if the
// program reads them itself.
std::string parameters_json(const Command& command);

}  // namespace jobmill::commands
