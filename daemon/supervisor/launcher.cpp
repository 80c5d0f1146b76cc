#include "supervisor/launcher.hpp"

#include <fcntl.h>

#include <charconv>
#include <numeric>

#include "base/exec_task.hpp"
#include "base/paths.hpp"
#include "base/spawn.hpp"
#include "link/frames.hpp"

namespace jobmill::supervisor {
namespace {

// When memory runs out, the kernel should take a runner and not the daemon.
void put_first_for_oom_killer(pid_t runner) {
  constexpr int kLeast = 500;
  constexpr int kMost = 1000;
  int ours = 0;
  const std::string text = read_file("/proc/self/oom_score_adj").value_or("");
  std::from_chars(text.data(), text.data() + text.size(), ours);
  const int halfway = std::midpoint(kMost, ours);  // rounds towards kMost
  const std::string path = "/proc/" + std::to_string(runner) + "/oom_score_adj";
  const Descriptor score(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
  write_all(score.get(), std::to_string(std::max(halfway, kLeast)));
}

}  // namespace

std::string runners_path() {
  const char* ours = std::getenv("PATH");
  return ours != nullptr ? ours : "/usr/local/bin:/usr/bin:/bin";
}

Launcher::Launcher() : program_(::open(runner_program_path().c_str(), O_RDONLY | O_CLOEXEC)) {
  if (!program_) throw_errno("cannot open " + runner_program_path());
}

pid_t Launcher::launch(const std::string& plugin_name, bool is_foreign,
                       const std::array<int, 5>& inherited,
                       settings::Environment environment) const {
  for (const char* name :
       {"HOME", "USER", "LANG", "TZ", "TMPDIR", "LD_LIBRARY_PATH", kOpenFilesName}) {
    if (const char* value = std::getenv(name)) environment.emplace(name, value);
  }
  environment.emplace("PATH", runners_path());
  const Descriptor nothing(::open("/dev/null", O_RDONLY | O_CLOEXEC));
  const std::vector descriptors{nothing.get(), STDERR_FILENO, STDERR_FILENO,
                                inherited[0],  inherited[1],  inherited[2],
                                inherited[3],  inherited[4],  program_.get()};
  const std::string program = "/proc/self/fd/" + std::to_string(link::kProgramDescriptor);
  const char* mode = is_foreign ? "--host" : "--serve";
  const pid_t pid =
      spawn({program, {"jobmill-runner", mode, plugin_name}, environment, "/", descriptors});
  put_first_for_oom_killer(pid);
  return pid;
}

}  // namespace jobmill::supervisor
