// The calls of `watch`. They are kept by the user and the tag that they ask for, so a job meets
// only those that could want it.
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

  void tell(std::vector<Watch>& watches, engine::JobView job, const engine::Failure* failure);
  static void tell(Watch& watch, engine::JobView job, const engine::Failure* failure);
  bool may_tell(const Watch& watch);

  // Nothing stands for all users, and an empty tag for any.
  using ByTag = std::map<std::string, std::vector<Watch>, std::less<>>;
  std::map<std::optional<engine::UserId>, ByTag> by_user_;
  std::map<engine::UserId, Allowance> allowances_;
};

}  // namespace jobmill::api
