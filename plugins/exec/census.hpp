// The machine's live processes, indexed by what ties them to a command. Reading /proc takes time
// for every process there is, so commands that are stopped together share one reading.
#pragma once

#include <sys/types.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace jobmill::exec {

class Census {
 public:
  // One that was begun after this call, so it has whatever lived from then until now. Any thread
  // may call it.
  static std::shared_ptr<const Census> fresh();

  // The processes in this session, the runner's orphans with this mark, and their descendants.
  std::vector<pid_t> family(pid_t session, const std::string& mark) const;

 private:
  Census();

  std::multimap<pid_t, pid_t> by_session_;
  std::multimap<pid_t, pid_t> by_parent_;
  std::multimap<std::string, pid_t> by_mark_;  // only the runner's children
};

}  // namespace jobmill::exec
