#include "parts/extras.hpp"

#include "engine/sizes.hpp"
#include "parts/brood.hpp"

namespace jobmill::engine {

std::size_t Cargo::bytes() const {
  const std::size_t of_args = args ? node_bytes(sizeof(std::string)) + heap_bytes(*args) : 0;
  return expected_bytes + of_args + heap_bytes(prerequisites_json);
}

std::size_t Verdict::bytes() const {
  return block_bytes(sizeof *this) + (value ? heap_bytes(*value) : 0) +
         (failure ? failure->bytes() : 0);
}

Extras::Extras() = default;
Extras::~Extras() = default;

bool Extras::has_nothing_but_cargo() const {
  if (unstored_amendments > 0 || brood || verdict || may_overdraw || !checkpoint.empty()) {
    return false;
  }
  if (input_has_ended) return false;
  return !links.has_dependents() && links.prerequisites.empty() && input.empty() && story.empty();
}

std::size_t Extras::bytes() const {
  std::size_t total = block_bytes(sizeof *this) + story.bytes() + heap_bytes(links.prerequisites);
  if (verdict) total += verdict->bytes();
  if (story.awaits == Awaits::kRoom) total += node_bytes(sizeof(Serial));
  total += heap_bytes(checkpoint);
  if (cargo) total += cargo->bytes();
  for (const Input& piece : input) total += node_bytes(sizeof piece) + heap_bytes(piece.bytes);
  return total;
}

}  // namespace jobmill::engine
