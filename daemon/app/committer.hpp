// Carries the engine's changes to the store. One commit is out at a time, and whatever gathers
// meanwhile is the next one: that is the group commit. After a failure it keeps trying.
#pragma once

#include "engine/engine.hpp"
#include "io/loop.hpp"
#include "store/store.hpp"

namespace jobmill::app {

class Committer {
 public:
  Committer(io::Loop& loop, engine::Engine& engine, store::Store& store);

  void pump();
  bool is_idle() const {
    return !committing_ && !engine_.has_changes() && !engine_.has_work_left();
  }

 private:
  void commit();

  engine::Engine& engine_;
  store::Store& store_;
  io::Timer retry_;
  bool committing_ = false;
};

}  // namespace jobmill::app
