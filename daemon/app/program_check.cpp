#include "app/program_check.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>

#include "base/processes.hpp"
#include "base/text.hpp"

namespace jobmill::app {
namespace {

constexpr Duration kTimeToCheck = std::chrono::seconds(30);

// The last line that it wrote, without the time and the level that a line of the log starts with.
std::string last_words_in(const Descriptor& output) {
  constexpr std::string_view kLevel = " error: ";
  ::lseek(output.get(), 0, SEEK_SET);
  const std::string text = read_all(output.get()).value_or("");
  std::string_view line = trimmed(text);
  line.remove_prefix(line.rfind('\n') + 1);
  if (const std::size_t at = line.find(kLevel); at != std::string_view::npos) {
    line.remove_prefix(at + kLevel.size());
  }
  return std::string(line);
}

}  // namespace

ProgramCheck::ProgramCheck(io::Loop& loop, supervisor::Supervisor& supervisor,
                           const Invocation& invocation)
    : loop_(loop),
      supervisor_(supervisor),
      invocation_(invocation),
      deadline_(loop, [this] { kill(); }) {}

void ProgramCheck::run(Done done) {
  waiting_.push_back(std::move(done));
  if (waiting_.size() == 1) start();
}

void ProgramCheck::start() {
  try {
    output_.reset(::memfd_create("check", MFD_CLOEXEC));
    if (!output_) throw_errno("a file for its output");
    const Descriptor nothing(::open("/dev/null", O_RDWR | O_CLOEXEC));
    Spawn child = invocation_.for_check();
    child.descriptors = {nothing.get(), nothing.get(), output_.get()};
    child_ = spawn(std::move(child));
  } catch (const std::system_error& error) {
    const Error objection(
        fmt::format("cannot run {}: {}", invocation_.program(), error.code().message()));
    loop_.post([this, objection] { finish(objection); });
    return;
  }
  deadline_.start(kTimeToCheck);
  supervisor_.watch_child(*child_, [this](int status) { finish(judge(status)); });
}

void ProgramCheck::kill() const {
  if (child_) ::kill(*child_, SIGKILL);
}

std::optional<Error> ProgramCheck::judge(int status) const {
  if (status == 0) return std::nullopt;
  std::string cause = last_words_in(output_);
  if (!deadline_.pending()) {
    cause = "it took longer than " + format_duration(kTimeToCheck);
  } else if (WIFSIGNALED(status)) {
    cause = "it ended by " + signal_name(WTERMSIG(status));
  } else if (cause.empty()) {
    cause = fmt::format("it exited with code {}", WEXITSTATUS(status));
  }
  return Error(fmt::format("{} --check failed: {}", invocation_.program(), cause));
}

void ProgramCheck::finish(const std::optional<Error>& objection) {
  child_.reset();
  output_.reset();
  deadline_.cancel();
  const Done done = std::move(waiting_.front());
  waiting_.pop_front();
  if (!waiting_.empty()) start();
  done(objection);
}

}  // namespace jobmill::app
