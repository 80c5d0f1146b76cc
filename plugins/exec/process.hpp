// A child program in a session of its own, with pipes for its three streams.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "base/spawn.hpp"

namespace jobmill::exec {

class Process {
 public:
  // Finds argv[0] as a shell would. Throws ExitError with its codes, 127 or 126, if it cannot run.
  // While the kernel lacks processes, descriptors or memory, it tries again for as long as
  // `wait_for_room` gives true.
  Process(Spawn launch, const std::function<bool()>& wait_for_room);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }

  // These reach descendants too, also those that left the session or lost their parent.
  void terminate_all() const;
  bool any_alive() const;

  // Kills them all, and reaps the program. Gives no status if it does not die soon, as when it
  // waits for a disk or a mount that does not answer. It is then reaped whenever it does.
  std::optional<int> kill_all();

  // Waits for the program itself, and gives its status as waitpid() does.
  int reap();

  Descriptor input;  // does not block
  Descriptor output;
  Descriptor errors;
  Descriptor ended;  // readable once the program has ended

 private:
  void start_with_pipes(Spawn launch);
  std::vector<pid_t> family() const;

  pid_t pid_ = 0;
  bool reaped_ = false;  // or left to be reaped later
  std::string mark_;     // the value in the environment by which its descendants are known
};

}  // namespace jobmill::exec
