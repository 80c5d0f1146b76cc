// Carries to the store what the engine wants read for the jobs that are next. Each user has one
// short read out at a time. After a failure it keeps trying.
#pragma once

#include <deque>

#include "engine/engine.hpp"
#include "io/loop.hpp"
#include "store/store.hpp"

namespace jobmill::app {

class Fetcher {
 public:
  Fetcher(io::Loop& loop, engine::Engine& engine, store::Store& store);

  void pump();

 private:
  struct Line {
    std::deque<engine::Fetch> waiting;
    bool is_reading = false;
    Instant rests_until;
  };

  struct Reading {
    std::vector<engine::Fetch> fetches;
    std::size_t done = 0;
  };

  void read_for(engine::UserId user, Line& line);
  void hand_over(Reading& reading, Line& line, bool has_failed);

  engine::Engine& engine_;
  store::Store& store_;
  io::Timer rest_;
  std::map<engine::UserId, Line> lines_;
};

}  // namespace jobmill::app
