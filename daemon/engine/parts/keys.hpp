// The keys that need looking at: now, because one of their jobs has moved, or once their rate
// allows the next start. No other key is ever visited.
#pragma once

#include <deque>
#include <map>

#include "parts/lanes.hpp"

namespace jobmill::engine {

class Keys {
 public:
  // A key that waits for its rate. This keeps it, also when it has no job.
  struct Rest {
    KeyPointer key;
    Charge charge;
  };

  void note_change(Key& key);
  void rest_until_next_start(Key& key);
  // The task's limits have changed, so its keys forget their rates.
  void end_rests_of(const Task& task);

  // Null once there is none.
  KeyPointer take_next(Instant now);
  Instant next_deadline(Instant now) const;

  const std::multimap<Instant, Rest>& rests() const { return rests_; }

 private:
  std::deque<KeyPointer> changed_;
  std::multimap<Instant, Rest> rests_;
};

}  // namespace jobmill::engine
