// Memory for long arguments and values. The allocator would give each block back to the kernel, and
// to fault the next one in takes several times as long as to fill it. Any thread may use this.
//
// Spare blocks are kept only briefly, and make way for new ones. So the runner does not grow beyond
// what its jobs have lately needed at once.
#pragma once

#include <functional>
#include <list>
#include <mutex>
#include <string>

#include "base/clock.hpp"
#include "base/units.hpp"

namespace jobmill::runner {

class LargeTexts {
 public:
  static constexpr Duration kLifeOfSpare = std::chrono::milliseconds(250);

  static bool is_large(std::size_t bytes) { return bytes >= 256 * kKiB; }

  // `on_first_spare` asks for a call of expire().
  explicit LargeTexts(std::function<void()> on_first_spare)
      : on_first_spare_(std::move(on_first_spare)) {}

  std::string copy_of(std::string_view text);
  void give_back(std::string text, Instant now);

  // Frees the blocks that nobody has wanted. Gives when to call it again.
  Instant expire(Instant now);

 private:
  struct Spare {
    std::string text;
    Instant expires;
  };

  std::string take_spare(std::size_t bytes);

  const std::function<void()> on_first_spare_;
  std::mutex mutex_;         // guards the spares
  std::list<Spare> spares_;  // the oldest first
};

}  // namespace jobmill::runner
