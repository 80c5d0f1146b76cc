// `jobmill try`: runs one job in this process and on this thread, where a debugger can follow it.
#pragma once

#include <string>

namespace jobmill::runner {

// Prints output and value on stdout, and gives the exit code. With `is_raw`, stdout gets only the
// value's bytes.
int try_task(const std::string& file, const std::string& task_name, const std::string& args,
             const std::string& settings, bool is_raw);

// What a try that crashes has another process do.
int print_crash(const std::string& file, const std::string& cause, const std::string& noted);

}  // namespace jobmill::runner
