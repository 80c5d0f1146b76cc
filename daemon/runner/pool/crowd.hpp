// Jobs that sleep first and compute later may wake by the hundred, before anything is known of
// them. Each thread would then get a hundredth of a core, also one that serves a short job. So such
// a crowd is made nicer, until together it weighs as much as a few jobs. No threads and no clocks.
#pragma once

#include <cstdint>

namespace jobmill::pool {

class Crowd {
 public:
  // One round of looks at random, among the `busy` workers.
  struct Sample {
    std::uint32_t cores = 1;
    std::uint32_t busy = 0;
    std::uint32_t looks = 0;
    std::uint32_t members = 0;  // of those: runnable, in a job that has lasted
  };

  void review(const Sample& sample);

  // What is added to its members' nice value. Zero while there is no crowd.
  int niceness() const { return niceness_; }

 private:
  double size_ = 0;
  int niceness_ = 0;
};

}  // namespace jobmill::pool
