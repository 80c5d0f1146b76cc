#include "supervisor/death.hpp"

#include <cxxabi.h>
#include <fmt/format.h>
#include <sys/wait.h>

#include <cstring>

#include "base/processes.hpp"
#include "base/text.hpp"

namespace jobmill::supervisor {
namespace {

std::string demangled(std::string_view backtrace) {
  std::string text;
  for (const std::string_view line : split(trimmed(backtrace), '\n')) {
    const std::string name(line.substr(0, line.find(' ')));
    const std::unique_ptr<char, void (*)(void*)> readable(
        name.starts_with("_Z") ? __cxxabiv1::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr)
                               : nullptr,
        std::free);
    text += fmt::format("{}{}\n", readable ? readable.get() : name, line.substr(name.size()));
  }
  return std::string(trimmed(text));
}

}  // namespace

engine::Loss describe_death(int wait_status, const link::CrashNote& note,
                            const std::string& cause) {
  engine::Loss loss{.failure = {engine::Kind::kCrash, cause}};
  if (WIFSIGNALED(wait_status)) loss.failure.signal = WTERMSIG(wait_status);
  if (cause.empty()) {
    loss.failure.message =
        WIFSIGNALED(wait_status)
            ? fmt::format("the runner was ended by {}", signal_name(loss.failure.signal))
            : fmt::format("the runner exited with code {}", WEXITSTATUS(wait_status));
  }
  if (const std::uint32_t culprit = note.culprit) loss.culprit = culprit - 1;
  loss.failure.backtrace =
      demangled({note.backtrace.data(), ::strnlen(note.backtrace.data(), note.backtrace.size())});
  return loss;
}

}  // namespace jobmill::supervisor
