#include "runner/process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>

#include <csignal>

#include "base/exec_task.hpp"
#include "base/processes.hpp"

namespace jobmill::runner {

void become_runner() {
  ::close(link::kTableDescriptor);
  ::close(link::kBoardDescriptor);
  ::close(link::kProgramDescriptor);
  for (const int kept :
       {link::kReadingBellDescriptor, link::kWritingBellDescriptor, link::kPluginDescriptor}) {
    ::fcntl(kept, F_SETFD, FD_CLOEXEC);
  }
  ::setenv(kMarkerName, runner_mark(::getpid()).c_str(), 1);
  ::prctl(PR_SET_NAME, "jobmill-runner");
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  ::prctl(PR_SET_PDEATHSIG, SIGCONT);  // a stopped runner must still see its link close
  std::signal(SIGPIPE, [](int) {});  // unlike SIG_IGN, programs that tasks start do not inherit it
}

void kill_descendants_and_exit() {
  kill_families([self = ::getpid()](const ProcessStatus& other) { return other.parent == self; });
  ::_exit(0);
}

Setup::Setup(link::Frame& frame)
    : pool(frame.take<pool::Settings>()),
      kill_grace(frame.take<Duration>()),
      stack_size(frame.take<std::size_t>()) {
  if (const auto given = frame.take<std::uint32_t>(); given != link::kNoRow) row = given;
  plugin_settings = frame.take_text();
}

void send_report(Outbox& outbox, const pool::Report& whole,
                 const std::vector<pool::KindReport>& kinds) {
  ByteBuffer entries;
  for (const pool::KindReport& kind : kinds) {
    link::write_frame(entries, link::Type::kReport, 0, kind);
  }
  outbox.send(link::Type::kReport, 0, whole, entries.view());
}

}  // namespace jobmill::runner
