// Where Jobmill's files are when nothing says otherwise.
#pragma once

#include <string>

namespace jobmill {

inline constexpr const char* kSystemSocket = "/run/jobmill/jobmill.sock";

// The socket of this user's own daemon. For root that is the system's.
std::string own_socket_path();
// The variable's value if that is an absolute path, or else nothing.
std::string absolute_from_environment(const char* name);

// These are in the build tree, or installed.
std::string shipped_plugin_dir();
std::string runner_program_path();
std::string daemon_program_path();
std::string web_program_path();
std::string python_script_path();  // which starts a worker

}  // namespace jobmill
