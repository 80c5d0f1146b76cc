// How this process was started, so that a restart can start the installed program the same way.
#pragma once

#include <sys/resource.h>

#include <string>
#include <system_error>
#include <vector>

#include "base/spawn.hpp"

namespace jobmill::app {

class Invocation {
 public:
  // Make it before the process changes its limits.
  explicit Invocation(std::vector<std::string> argv);

  const std::string& program() const { return program_; }

  // The same with --check, and with no descriptors yet.
  Spawn for_check() const;

  // Replaces this process, and comes back only with the error.
  std::error_code execute() const;

 private:
  std::string program_;
  std::vector<std::string> argv_;
  rlimit open_files_{};
};

}  // namespace jobmill::app
