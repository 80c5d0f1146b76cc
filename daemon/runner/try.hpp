// `jobmill try`: runs one job in this process and on this thread, where a debugger can follow it.
#pragma once

#include <string>

namespace jobmill::runner {

// Prints output and value on stdout, and gives the exit code.
int try_task(const std::string& file, const std::string& task_name, const std::string& args,
             const std::string& settings);

// What a try that crashes has another process do.
int print_crash(const std::string& file, const std::string& noted, bool is_stack_overflow);

}  // namespace jobmill::runner
