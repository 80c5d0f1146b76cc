// Makes threads of this process nicer for a while. One thread calls all but restore().
#pragma once

#include <sys/types.h>

#include <set>

namespace jobmill::pool {

class Niceness {
 public:
  Niceness();  // takes the calling thread's nice value for the usual one

  // Whether a thread could get the usual value back. Without that, none may be made nicer.
  bool is_reversible() const { return is_reversible_; }

  // False if it leaves the thread alone, because something else has set its value.
  bool add(pid_t thread, int niceness);
  void restore(pid_t thread) const;

  // Also those that were started meanwhile, and have inherited their value.
  void restore_all();

 private:
  int usual_;
  bool is_reversible_;
  std::set<int> given_;  // values, since all were last restored
};

}  // namespace jobmill::pool
