// Where Jobmill's files are when nothing says otherwise.
#pragma once

#include <string>
#include <vector>

namespace jobmill {

inline constexpr const char* kSystemSocket = "/run/jobmill/jobmill.sock";

// The socket of this user's own daemon. For root that is the system's.
std::string own_socket_path();
std::string default_state_dir();
std::string default_config_path();

// The shipped plugins, in the build tree or installed, then the folder for the user's own.
std::vector<std::string> default_plugin_dirs();
std::string runner_program_path();

}  // namespace jobmill
