// A job whose client does not read is blocked, and keeps its place under its task's `concurrency`.
// This takes the place back once the job has been blocked too long and others wait for it.
#pragma once

#include "flows/attempts.hpp"

namespace jobmill::engine {

class Stalls {
 public:
  Stalls(Parts& parts, Attempts& attempts) : parts_(parts), attempts_(attempts) {}

  void note_blocked(const Job& job);
  void review_soon();
  void review();
  Instant next_review() const { return next_review_; }

 private:
  Job* next_to_start(Lane& lane);
  bool others_wait_for_a_place(const Task& task);
  void take_place_from(Job& job);

  Parts& parts_;
  Attempts& attempts_;
  Instant next_review_ = Instant::max();
};

}  // namespace jobmill::engine
