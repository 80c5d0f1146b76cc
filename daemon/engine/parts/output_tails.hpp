// Spares the disk a job that prints without end. Only the end of its output will be kept, so once
// it has written its limit within a few seconds, the rest gathers here, where the newest pieces
// push out the oldest. That goes to disk when those seconds are over, or with the job's next
// change.
#pragma once

#include <functional>
#include <list>
#include <map>

#include "base/units.hpp"
#include "engine/batch.hpp"

namespace jobmill::engine {

class OutputTails {
 public:
  std::size_t limit = 16 * kMiB;  // for one job

  // Each of the next three gives `write` what is to be written now.
  explicit OutputTails(std::function<void(StoredOutput)> write) : write_(std::move(write)) {}

  void add(StoredOutput piece, Instant now);
  void release(Serial job);
  void release_due(Instant now);

  std::size_t held_bytes() const { return held_bytes_; }

  Instant next_release() const { return held_bytes_ > 0 ? period_end_ : Instant::max(); }

 private:
  struct Tail {
    std::size_t written_bytes = 0;  // in this period
    std::list<StoredOutput> held;
    std::size_t held_bytes = 0;
    std::optional<StoredOutput> gap;
  };

  void write(Tail& tail);

  const std::function<void(StoredOutput)> write_;
  std::map<Serial, Tail> tails_;
  std::size_t held_bytes_ = 0;
  Instant period_end_;
};

}  // namespace jobmill::engine
