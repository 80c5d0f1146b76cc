// What a dead runner started becomes the daemon's, and must be gone before its jobs run again.
#pragma once

#include <sys/types.h>

#include <set>

namespace jobmill::supervisor {

class Orphans {
 public:
  // Before any runner starts.
  Orphans();

  // `sessions` are those of the runner and of its commands.
  void kill_those_of(pid_t runner, const std::set<pid_t>& sessions,
                     const std::set<pid_t>& spared) const;

 private:
  // As process 1, or with children from before our exec, we also adopt what others started.
  bool adopts_strangers_;
};

}  // namespace jobmill::supervisor
