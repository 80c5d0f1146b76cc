// Jobs that may be able to go further. They are taken up one after another when the engine
// settles, so a long chain of dependents does not recurse, and a caller's job does not end under
// it.
#pragma once

#include <utility>
#include <vector>

#include "engine/record.hpp"

namespace jobmill::engine {

class Agenda {
 public:
  void add(Serial job) { jobs_.push_back(job); }
  std::vector<Serial> take() { return std::exchange(jobs_, {}); }
  bool empty() const { return jobs_.empty(); }

 private:
  std::vector<Serial> jobs_;
};

}  // namespace jobmill::engine
