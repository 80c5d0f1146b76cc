#include "parts/keys.hpp"

namespace jobmill::engine {

void Keys::note_change(Key& key) {
  if (key.is_listed || key.waiting.empty()) return;
  key.is_listed = true;
  changed_.emplace_back(&key);
}

void Keys::rest_until_next_start(Key& key) {
  if (key.is_resting) return;
  key.is_resting = true;
  Rest& rest = rests_
                   .emplace_hint(rests_.end(), std::piecewise_construct, std::tuple(key.next_start),
                                 std::tuple())
                   ->second;
  rest.key = &key;
  rest.charge.resize({node_bytes(sizeof(Instant) + sizeof rest) + Key::bytes_for(key.name)});
  rest.charge.move_to(key.lane.user.account);
}

void Keys::end_rests_of(const Task& task) {
  std::erase_if(rests_, [&task](const auto& entry) {
    Key& key = *entry.second.key;
    if (&key.lane.task != &task) return false;
    key.is_resting = false;
    key.next_start = {};
    return true;
  });
}

KeyPointer Keys::take_next(Instant now) {
  if (!changed_.empty()) {
    KeyPointer key = std::move(changed_.front());
    changed_.pop_front();
    key->is_listed = false;
    return key;
  }
  if (rests_.empty() || rests_.begin()->first > now) return nullptr;
  KeyPointer key = rests_.begin()->second.key;
  rests_.erase(rests_.begin());
  key->is_resting = false;
  if (key->next_start > now) rest_until_next_start(*key);  // a later start has put it off
  return key;
}

Instant Keys::next_deadline(Instant now) const {
  if (!changed_.empty()) return now;
  return rests_.empty() ? Instant::max() : rests_.begin()->first;
}

}  // namespace jobmill::engine
