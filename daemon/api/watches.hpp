// The calls of `watch`. They are kept by whose jobs they see, so a job meets only its own user's
// and the operators'.
#pragma once

#include <map>

#include "api/caller.hpp"

namespace jobmill::api {

class Watches {
 public:
  // Throws Error past a limit.
  void add(Caller& caller, std::string_view call_id, engine::Filter filter);
  void resume(Caller& caller);  // it has room
  void end(Caller& caller);

  void tell(engine::JobView job, const engine::Failure* failure);

 private:
  struct Watch {
    Caller* caller;
    std::string call_id;
    engine::Filter filter;
    std::uint64_t missed = 0;
  };

  // Of one user's watches.
  struct Allowance {
    std::size_t watches = 0;
    Instant round;
    std::size_t told_in_round = 0;
  };

  static void tell(Watch& watch, engine::JobView job, const engine::Failure* failure);
  bool may_tell(const Watch& watch);

  std::map<std::optional<engine::UserId>, std::vector<Watch>> by_subject_;  // nothing for all
  std::map<engine::UserId, Allowance> allowances_;
};

}  // namespace jobmill::api
