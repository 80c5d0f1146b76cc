#include "supervisor/death.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <cstring>

#include "base/backtrace.hpp"
#include "base/processes.hpp"
#include "base/text.hpp"

namespace jobmill::supervisor {

engine::Loss describe_death(int wait_status, const link::CrashNote& note, const std::string& cause,
                            const Image& image) {
  engine::Loss loss{.failure = {engine::Kind::kCrash, cause}};
  if (WIFSIGNALED(wait_status)) loss.failure.signal = WTERMSIG(wait_status);
  if (cause.empty()) {
    loss.failure.message =
        WIFSIGNALED(wait_status)
            ? fmt::format("the runner was ended by {}", signal_name(loss.failure.signal))
            : fmt::format("the runner exited with code {}", WEXITSTATUS(wait_status));
  }
  if (const std::uint32_t culprit = note.culprit) loss.culprit = culprit - 1;
  if (const std::uint32_t stack = note.overflowed_stack) {
    loss.failure.message += fmt::format(
        ": a stack overflow, past {}; look for endless recursion, or raise the plugin's stack_size",
        format_size(stack * kKiB));
  }
  const std::string_view noted(note.backtrace.data(),
                               ::strnlen(note.backtrace.data(), note.backtrace.size()));
  loss.failure.backtrace = image.source.python
                               ? std::string(trimmed(noted))
                               : readable_backtrace(noted, image.source.path, image.build_id);
  return loss;
}

}  // namespace jobmill::supervisor
