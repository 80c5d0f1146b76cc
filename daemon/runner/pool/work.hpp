// What a pool is given to run.
#pragma once

#include <cstdint>

#include "pool/amounts.hpp"

namespace jobmill::pool {

// Users take turns by seat. Beyond this many, some share one.
inline constexpr std::uint32_t kSeats = 128;

// One step of a job. The pool does not own it, and never touches it once run() has been called.
class Work {
 public:
  virtual void run() noexcept = 0;

  bool has_needs() const { return needs_cores != 0 || needs_memory != 0; }

  // A small index. The pool learns how each kind behaves; in a runner it stands for a task, a
  // command or a program.
  std::uint32_t kind = 0;
  std::int32_t priority = 0;  // among the work of one seat
  std::uint8_t seat = 0;
  bool is_resumed = false;  // an earlier step has run, so it has its memory already

  // What it was declared to need, or zero.
  Load needs_cores = 0;
  std::int64_t needs_memory = 0;

 protected:
  ~Work() = default;
};

}  // namespace jobmill::pool
