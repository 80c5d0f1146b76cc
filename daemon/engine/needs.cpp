#include "engine/needs.hpp"

#include <algorithm>

#include "engine/sizes.hpp"

namespace jobmill::engine {

Needs::Needs(std::initializer_list<Need> needs) {
  for (const Need& need : needs) set(need.name, need.amount);
}

void Needs::set(std::string_view name, double amount) {
  const auto place = std::ranges::lower_bound(needs_, name, std::less(), &Need::name);
  if (place != needs_.end() && place->name == name) {
    place->amount = amount;
  } else {
    needs_.insert(place, {std::string(name), amount});
  }
}

void Needs::fill_from(const Needs& defaults) {
  for (const Need& need : defaults) {
    const bool is_named = std::ranges::find(needs_, need.name, &Need::name) != needs_.end();
    if (!is_named) set(need.name, need.amount);
  }
}

double Needs::amount_of(std::string_view name) const {
  const auto found = std::ranges::find(needs_, name, &Need::name);
  return found != needs_.end() ? found->amount : 0;
}

std::size_t Needs::bytes() const {
  std::size_t total = heap_bytes(needs_);
  for (const Need& need : needs_) total += heap_bytes(need.name);
  return total;
}

}  // namespace jobmill::engine
