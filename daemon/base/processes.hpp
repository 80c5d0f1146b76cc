// Reads /proc to find the state of a thread and the descendants of a process.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace jobmill {

struct ProcessStatus {
  pid_t pid = 0;
  char state = '?';  // R runnable, S or D blocked, Z ended
  pid_t parent = 0;
  pid_t session = 0;
  int threads = 0;
};

// From the stat file of a process or a thread. Empty once it has gone.
std::optional<ProcessStatus> read_process_status(const std::string& stat_path);
std::vector<ProcessStatus> list_processes();

// False for one that only waits to be reaped. A main thread can end before the others.
inline bool is_alive(const ProcessStatus& process) {
  return process.state != 'Z' || process.threads > 1;
}

// Whether the environment that the process started with has this text.
bool has_in_environment(pid_t pid, std::string_view text);

// The value of a variable in that environment.
std::optional<std::string> read_variable(pid_t pid, std::string_view name);

using ProcessTest = std::function<bool(const ProcessStatus&)>;

// The live processes that pass the test, with all their descendants.
std::vector<pid_t> find_families(const ProcessTest& is_root);

// Sends SIGKILL to those, again while more appear.
void kill_families(const ProcessTest& is_root);

// Sends SIGKILL to what `find` gives, and asks again until it gives nothing new.
void kill_found(const std::function<std::vector<pid_t>()>& find);

std::string signal_name(int number);  // as SIGSEGV

}  // namespace jobmill
