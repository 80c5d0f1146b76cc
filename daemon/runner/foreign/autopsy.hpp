// What can be said of an interpreter that has died, and the runner's own end because of it.
#pragma once

#include "foreign/interpreter.hpp"
#include "runner/outbox.hpp"

namespace jobmill::foreign {

// As "was ended by SIGSEGV".
std::string describe_end(int wait_status);

// The part of a dump of all threads that is about the one that faulted.
struct Fault {
  std::optional<std::uint64_t> thread_handle;
  std::string backtrace;
};
Fault read_fault(std::string_view dump);

// The slot of the job that was at work there, if only one can have been.
std::optional<std::uint32_t> find_culprit(Interpreter& dead, const Fault& fault, Jobs& jobs);

// The daemon then does for all the runner's jobs what it does after any crash. The runner ends
// with `wait_status`, so that a job's error has its signal.
[[noreturn]] void end_runner(link::CrashNote& note, runner::Outbox& outbox,
                             const std::string& cause, std::optional<std::uint32_t> culprit,
                             std::string_view backtrace, int wait_status);

}  // namespace jobmill::foreign
