// Starts a program in a session of its own, with default signals and only the descriptors named.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace jobmill {

struct Spawn {
  std::string program;
  std::vector<std::string> argv;
  std::map<std::string, std::string> environment;
  std::string cwd;               // empty to keep ours
  std::vector<int> descriptors;  // become 0, 1, 2 and so on
  std::optional<mode_t> umask;
  std::optional<rlim_t> open_files;  // the soft limit
};

// Throws std::system_error, or std::invalid_argument for text that holds a NUL.
pid_t spawn(Spawn child);

}  // namespace jobmill
