// What the daemon, the command line and the exec plugin all know of the task that runs programs.
#pragma once

#include <string>
#include <string_view>

namespace jobmill {

inline constexpr const char* kExecTask = "exec";

// Whatever a runner starts has this variable, whose value starts with the runner's mark. By it, a
// process that has left its parent and its session is still known.
inline constexpr const char* kMarkerName = "JOBMILL_COMMAND";
inline std::string runner_mark(int runner) { return std::to_string(runner) + "."; }

// Tells runners the limit on open files that the daemon was started with, and then raised.
inline constexpr const char* kOpenFilesName = "JOBMILL_OPEN_FILES";

// A shell's exit codes for a program that did not start.
inline constexpr int kNotRunnable = 126;
inline constexpr int kNotFound = 127;

inline constexpr std::string_view kOutputWasCut =
    "the output was cut, since a child of the program kept it open; redirect that child's output";

}  // namespace jobmill
