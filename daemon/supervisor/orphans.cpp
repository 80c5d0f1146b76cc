#include "supervisor/orphans.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/exec_task.hpp"
#include "base/processes.hpp"

namespace jobmill::supervisor {
namespace {

bool has_children() {
  siginfo_t child{};
  return ::waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0;
}

}  // namespace

Orphans::Orphans() : adopts_strangers_(::getpid() == 1 || has_children()) {
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
}

void Orphans::kill_those_of(pid_t runner, const std::set<pid_t>& sessions,
                            const std::set<pid_t>& spared) const {
  const std::string marker = kMarkerName + ("=" + runner_mark(runner));
  kill_families([&, self = ::getpid()](const ProcessStatus& other) {
    if (other.parent != self || spared.contains(other.pid)) return false;
    return !adopts_strangers_ || sessions.contains(other.session) ||
           has_in_environment(other.pid, marker);
  });
}

}  // namespace jobmill::supervisor
