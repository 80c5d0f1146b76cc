// The environment of a program that runs through the exec task.
#pragma once

#include "cli/command_line.hpp"
#include "cli/object_text.hpp"

namespace jobmill::cli {

class Environment {
 public:
  explicit Environment(CommandLine& line);

  bool has_named_variables() const { return !named_.empty(); }

  // Members for the task's arguments. The caller's variables may hold secrets, so a daemon of
  // another user gets only those that --env names.
  ObjectText arguments(bool daemon_is_same_user) const;

 private:
  ObjectText named_;
};

}  // namespace jobmill::cli
