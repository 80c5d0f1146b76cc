// Reads /proc to find the state of a thread and the descendants of a process.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"

namespace jobmill {

struct ProcessStatus {
  pid_t pid = 0;
  char state = '?';  // R runnable, S or D blocked, Z ended
  pid_t parent = 0;
  pid_t session = 0;
  int threads = 0;
  long faults = 0;  // of pages, without a read from disk
};

// From the stat file of a process or a thread. Empty once it has gone.
std::optional<ProcessStatus> read_process_status(const std::string& stat_path);
std::vector<ProcessStatus> list_processes();

// Its resident memory, less what is backed by files. Zero once it has gone.
std::size_t private_memory_of(pid_t pid);

// The processes in /proc, the threads in a process's `task` folder, and the like.
std::vector<int> numbered_entries(const std::string& folder);

// Where /proc has a thread. Zero stands for this process.
std::string folder_of_thread(pid_t thread, pid_t process = 0);

// The processes that a thread has started, from its folder. Not every kernel lists them.
std::vector<pid_t> children_of(const std::string& thread_folder);

// How long a thread has waited for a core in all, from its folder. A wait counts once it is over.
Duration time_waited_for_cores(const std::string& thread_folder);
Duration time_on_cores(const std::string& thread_folder);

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
