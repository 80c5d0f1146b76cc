#include "base/spawn.hpp"

#include <fcntl.h>
#include <spawn.h>

#include <csignal>
#include <cstring>
#include <system_error>

#include "base/descriptor.hpp"

namespace jobmill {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  for (std::string& text : texts) {
    if (text.find('\0') != std::string::npos) {
      throw std::invalid_argument("an argument or a variable cannot hold a NUL");
    }
    pointers.push_back(text.data());
  }
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

pid_t spawn(Spawn child) {
  std::vector<std::string> variables;
  variables.reserve(child.environment.size());
  for (const auto& [name, value] : child.environment) variables.push_back(name + '=' += value);
  const std::vector<char*> argv = pointers_to(child.argv);
  const std::vector<char*> environment = pointers_to(variables);

  // A descriptor with a low number could be overwritten before its turn to be moved.
  const int count = static_cast<int>(child.descriptors.size());
  std::vector<Descriptor> raised;
  for (int& descriptor : child.descriptors) {
    if (descriptor >= count) continue;
    descriptor = raised.emplace_back(::fcntl(descriptor, F_DUPFD_CLOEXEC, count)).get();
    if (descriptor < 0) throw_errno(child.argv.front());
  }

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  for (int target = 0; target < count; ++target) {
    ::posix_spawn_file_actions_adddup2(&actions, child.descriptors[target], target);
  }
  ::posix_spawn_file_actions_addclosefrom_np(&actions, count);
  if (!child.cwd.empty()) ::posix_spawn_file_actions_addchdir_np(&actions, child.cwd.c_str());

  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t signals;
  ::sigemptyset(&signals);
  ::posix_spawnattr_setsigmask(&attributes, &signals);
  // sigfillset() leaves out glibc's own two signals, which the child would then ignore.
  std::memset(&signals, 0xff, sizeof signals);
  ::posix_spawnattr_setsigdefault(&attributes, &signals);
  ::posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  pid_t pid = 0;
  const int error = ::posix_spawn(&pid, child.program.c_str(), &actions, &attributes, argv.data(),
                                  environment.data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), child.argv.front());
  return pid;
}

}  // namespace jobmill
