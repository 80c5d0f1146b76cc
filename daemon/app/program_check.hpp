// Asks the installed program whether it would start, by running it with --check. Only it can tell,
// since it may be of another release.
#pragma once

#include <deque>

#include "app/invocation.hpp"
#include "supervisor/supervisor.hpp"

namespace jobmill::app {

class ProgramCheck {
 public:
  using Done = std::function<void(const std::optional<Error>& objection)>;

  ProgramCheck(io::Loop& loop, supervisor::Supervisor& supervisor, const Invocation& invocation);
  ProgramCheck(const ProgramCheck&) = delete;
  ProgramCheck& operator=(const ProgramCheck&) = delete;
  ~ProgramCheck() { kill(); }

  // Checks run one at a time, in order.
  void run(Done done);

 private:
  void start();
  void kill() const;
  std::optional<Error> judge(int status) const;
  void finish(const std::optional<Error>& objection);

  io::Loop& loop_;
  supervisor::Supervisor& supervisor_;
  const Invocation& invocation_;
  std::deque<Done> waiting_;  // the first is under way
  std::optional<pid_t> child_;
  Descriptor output_;
  io::Timer deadline_;
};

}  // namespace jobmill::app
