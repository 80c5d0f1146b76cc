#include "parts/key.hpp"

#include "parts/lanes.hpp"

namespace jobmill::engine {

Key::~Key() { lane.keys.erase(this); }

KeyPointer Key::find_or_add(Lane& lane, std::string_view name) {
  if (const auto known = lane.keys.find(name); known != lane.keys.end()) return *known;
  KeyPointer made(new Key(lane, name));
  lane.keys.insert(made.get());
  return made;
}

std::size_t Key::bytes_for(const std::string& name) {
  constexpr std::size_t kForIndex = 3 * sizeof(Key*);
  return block_bytes(sizeof(Key)) + heap_bytes(name) + kForIndex;
}

const KeyPolicy& Key::policy() const { return lane.task.policy.per_key; }

bool Key::holds_back(const Job& job, Instant now) const {
  const KeyPolicy& limits = policy();
  if (sent >= limits.concurrency || is_at_rate(limits.interval, now)) return true;
  return limits.is_ordered && (sent > 0 || job.serial != next_in_order());
}

bool Key::lets_through(const Job& job, Instant now) const {
  const KeyPolicy& limits = policy();
  if (!limits.has_limits()) return true;
  if (holds_back(job, now)) return false;
  if (limits.is_ordered) return true;
  if (!waiting.empty() && JobQueue::came_first(waiting.front(), job)) return false;
  const bool outranks_those_ready = job.priority > last_priority;
  if (outranks_those_ready) return true;
  return sent + ready < limits.concurrency && ready < most_unstarted(limits.interval);
}

}  // namespace jobmill::engine
