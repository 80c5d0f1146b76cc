// Asks the store for the cargo of the jobs that are next, so that it is there when their turn
// comes.
#pragma once

#include "flows/waiting.hpp"

namespace jobmill::engine {

class Fetching {
 public:
  Fetching(Parts& parts, Outcomes& outcomes, Waiting& waiting)
      : parts_(parts), outcomes_(outcomes), waiting_(waiting) {}

  void plan();
  std::vector<Fetch> take_wanted() { return std::exchange(wanted_, {}); }
  void fetched(Fetch fetch);

 private:
  void plan_for(Lane& lane);
  bool may_fetch(const Job& job) const;
  void ask_for(Job& job, Account& tally);

  Parts& parts_;
  Outcomes& outcomes_;
  Waiting& waiting_;
  std::vector<Fetch> wanted_;
  std::uint64_t last_number_ =
      0;  // an earlier fetch may have read arguments that have changed since
};

}  // namespace jobmill::engine
