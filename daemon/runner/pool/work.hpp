// What a pool is given to run.
#pragma once

#include <cstdint>

#include "pool/amounts.hpp"

namespace jobmill::pool {

// Users take turns by seat. Beyond this many, some share one.
inline constexpr std::uint32_t kSeats = 128;

// What a job was declared to need, or zero.
struct Needs {
  Load cores = 0;
  std::int64_t memory = 0;

  bool empty() const { return cores == 0 && memory == 0; }
};

// One step of a job. The pool does not own it, and never touches it once run() has been called.
class Work {
 public:
  virtual void run() noexcept = 0;
  virtual Needs needs() const { return {}; }

  // A small index. The pool learns how each kind behaves; in a runner it stands for a task, a
  // command or a program.
  std::uint32_t kind = 0;
  std::int32_t priority = 0;  // among the work of one seat
  std::uint8_t seat = 0;
  bool is_resumed = false;  // an earlier step has run, so it has its memory already

 protected:
  ~Work() = default;
};

}  // namespace jobmill::pool
