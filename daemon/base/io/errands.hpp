// A thread for work that may block for long, such as asking the name service or reading the
// settings, so that the loop never waits for it. Errands run one at a time, in order.
#pragma once

#include <memory>
#include <thread>

#include "io/loop.hpp"

namespace jobmill::io {

class Errands {
 public:
  explicit Errands(Loop& loop);
  Errands(const Errands&) = delete;
  Errands& operator=(const Errands&) = delete;
  ~Errands();  // drops those that wait, and does not wait for one that blocks

  // `work` must own all that it uses, and must not throw. What it returns runs on the loop.
  void run(std::function<Handler()> work);

 private:
  struct State;
  static void serve(State& state);

  std::shared_ptr<State> state_;
  std::thread thread_;
};

}  // namespace jobmill::io
