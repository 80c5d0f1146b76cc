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
  bool dies_with_thread = false;     // the one that starts it
};

// The first executable file of this name in `folders`, which are as in PATH. Relative ones start
// from `cwd`, and are passed over without one.
std::optional<std::string> find_in_path(const std::string& name, std::string_view folders,
                                        const std::string& cwd = "");

// Throws std::system_error, or std::invalid_argument for text that holds a NUL.
pid_t spawn(Spawn child);

// Replaces this process with a program, which is looked for in PATH. Throws std::system_error.
[[noreturn]] void become(std::vector<std::string> argv);

}  // namespace jobmill
