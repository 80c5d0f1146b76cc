// The calls that wait for a user's failures to reach all their dependents. One timer looks after
// them all, and only at each user's oldest, so that many cost no more than one.
#pragma once

#include <deque>
#include <map>

#include "engine/engine.hpp"
#include "io/loop.hpp"

namespace jobmill::api {

class CascadeWaits {
 public:
  CascadeWaits(io::Loop& loop, const engine::Engine& engine)
      : engine_(engine), timer_(loop, [this] { look(); }) {}

  // `done` is called once the failures so far have, or the store cannot write.
  void add(engine::UserId user, io::Handler done);

 private:
  struct Wait {
    std::uint64_t last_cascade;
    io::Handler done;
  };

  void look();

  const engine::Engine& engine_;
  io::Timer timer_;
  std::map<engine::UserId, std::deque<Wait>> waits_;
};

}  // namespace jobmill::api
