// Makes threads of this process nicer for a while. One thread calls all but restore().
#pragma once

#include <sys/types.h>

#include <set>
#include <vector>

namespace jobmill::pool {

class Niceness {
 public:
  Niceness();  // takes the calling thread's nice value for the usual one

  // Whether a thread could get the usual value back. Without that, none may be made nicer.
  bool is_reversible() const { return is_reversible_; }

  // False if it leaves the thread alone, because something else has set its value.
  bool add(pid_t thread, int niceness);
  void restore(pid_t thread) const;

  // Threads that are started after this may inherit a value, and restore_all() covers them too.
  void watch_for_heirs();
  void restore_all();

 private:
  int usual_;
  bool is_reversible_;

  // Since all were last restored.
  std::set<int> values_;
  std::set<pid_t> changed_;
  std::vector<pid_t> elders_;  // in order; they were there before any heir
};

}  // namespace jobmill::pool
