// The runners of one plugin in which suspects run alone. One is enough while suspects are short.
// More are added beside long ones, so that those do not hold up the rest.
#pragma once

#include <vector>

#include "supervisor/runner_process.hpp"

namespace jobmill::supervisor {

// It owns no process. Its caller starts those that it adds, and retires those that it removes.
class Quarantine {
 public:
  void add(RunnerProcess& runner);
  bool empty() const { return members_.empty(); }
  bool contains(const RunnerProcess* runner) const;

  // Those that have failed or are stuck, and the idle ones if no suspect waits.
  std::vector<RunnerProcess*> remove_spent(bool suspects_wait);
  std::vector<RunnerProcess*> remove_all();

  // Call this after jobs may have been sent.
  void note_sendings(Instant now);

  // From when a suspect that waits should get a further runner. Instant::max() is never.
  Instant next_runner_due() const;

 private:
  struct Member {
    RunnerProcess* runner;
    std::uint64_t jobs_sent = 0;
    Instant last_sending;
  };

  std::vector<Member> members_;
};

}  // namespace jobmill::supervisor
