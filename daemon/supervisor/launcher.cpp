#include "supervisor/launcher.hpp"

#include <fcntl.h>

#include "base/exec_task.hpp"
#include "base/paths.hpp"
#include "base/spawn.hpp"
#include "link/frames.hpp"

namespace jobmill::supervisor {

Launcher::Launcher() : program_(::open(runner_program_path().c_str(), O_RDONLY | O_CLOEXEC)) {
  if (!program_) throw_errno("cannot open " + runner_program_path());
}

pid_t Launcher::launch(const std::string& plugin_name, const std::array<int, 4>& inherited,
                       settings::Environment environment) const {
  for (const char* name :
       {"PATH", "HOME", "USER", "LANG", "TZ", "TMPDIR", "LD_LIBRARY_PATH", kOpenFilesName}) {
    if (const char* value = std::getenv(name)) environment.emplace(name, value);
  }
  environment.emplace("PATH", "/usr/local/bin:/usr/bin:/bin");
  const Descriptor nothing(::open("/dev/null", O_RDONLY | O_CLOEXEC));
  const std::vector descriptors{nothing.get(), STDERR_FILENO, STDERR_FILENO, inherited[0],
                                inherited[1],  inherited[2],  inherited[3],  program_.get()};
  const std::string program = "/proc/self/fd/" + std::to_string(link::kProgramDescriptor);
  const pid_t pid =
      spawn({program, {"jobmill-runner", "--serve", plugin_name}, environment, "/", descriptors});

  // When memory runs out, the kernel should take a runner and not the daemon.
  const std::string score = "/proc/" + std::to_string(pid) + "/oom_score_adj";
  write_all(Descriptor(::open(score.c_str(), O_WRONLY | O_CLOEXEC)).get(), "500");
  return pid;
}

}  // namespace jobmill::supervisor
