// What the daemon, the command line and the exec plugin all know of the task that runs programs.
#pragma once

#include <string_view>

namespace jobmill {

inline constexpr const char* kExecTask = "exec";

// A shell's exit codes for a program that did not start.
inline constexpr int kNotRunnable = 126;
inline constexpr int kNotFound = 127;

// In the error's message only if the program did start, and so chose its code itself.
inline constexpr std::string_view kExitedWithCode = " exited with code ";

}  // namespace jobmill
