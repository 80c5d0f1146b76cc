#include "foreign/autopsy.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <charconv>
#include <csignal>

#include "base/exit_codes.hpp"
#include "base/processes.hpp"
#include "base/text.hpp"

namespace jobmill::foreign {

std::string describe_end(int wait_status) {
  if (WIFSIGNALED(wait_status)) return "was ended by " + signal_name(WTERMSIG(wait_status));
  return "exited with code " + std::to_string(WEXITSTATUS(wait_status));
}

// Each thread has a paragraph, which starts with its handle.
Fault read_fault(std::string_view dump) {
  constexpr std::string_view kCurrent = "Current thread 0x";
  const std::size_t start = dump.find(kCurrent);
  if (start == std::string_view::npos) return {};
  const std::string_view paragraph = dump.substr(start, dump.find("\n\n", start) - start);
  std::uint64_t handle = 0;
  std::from_chars(paragraph.begin() + kCurrent.size(), paragraph.end(), handle, 16);
  return {handle, std::string(trimmed(paragraph.substr(first_line(paragraph).size())))};
}

std::optional<std::uint32_t> find_culprit(Interpreter& dead, const Fault& fault, Jobs& jobs) {
  std::vector<std::uint32_t> candidates;
  jobs.for_each([&](const Job& job) {
    if (job.stint == nullptr || job.stint->home != &dead || job.stint->sending == 0) return;
    const Interpreter::Thread* const thread = dead.find_thread(job.stint->thread);
    if (thread != nullptr && thread->handle == fault.thread_handle) {
      candidates.push_back(job.slot_number);
    }
  });
  if (candidates.size() != 1) return std::nullopt;
  return candidates.front();
}

void end_runner(link::CrashNote& note, runner::Outbox& outbox, const std::string& cause,
                std::optional<std::uint32_t> culprit, std::string_view backtrace, int wait_status) {
  note.culprit = culprit ? *culprit + 1 : 0;
  backtrace.copy(note.backtrace.data(), note.backtrace.size() - 1);
  outbox.send(link::Type::kLastWords, 0, cause);
  if (WIFSIGNALED(wait_status)) {
    ::prctl(PR_SET_DUMPABLE, 0);  // a core of the runner would show nothing
    ::signal(WTERMSIG(wait_status), SIG_DFL);
    ::raise(WTERMSIG(wait_status));
  }
  ::_exit(kFailure);
}

}  // namespace jobmill::foreign
