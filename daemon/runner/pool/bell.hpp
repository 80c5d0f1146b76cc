// Wakes one thread, also from a process that can only read the memory that the bell is in.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "base/clock.hpp"

namespace jobmill::pool {

class Bell {
 public:
  // Ends the present wait, or else the next.
  void ring();

  // Ends the present wait, if there is one. It writes nothing.
  void knock() const;

  // May also return for no reason.
  void wait(std::optional<Duration> timeout);

 private:
  std::atomic<std::uint32_t> has_rung_ = 0;
};

}  // namespace jobmill::pool
