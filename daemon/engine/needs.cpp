#include "engine/needs.hpp"

#include <fmt/format.h>
#include <strings.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "engine/sizes.hpp"

namespace jobmill::engine {
namespace {

std::string format_amount(std::string_view resource, double amount) {
  return resource == kMemoryName ? format_size(static_cast<std::size_t>(amount))
                                 : fmt::to_string(amount);
}

}  // namespace

void check_need(const Need& need, const Supplies& supplies) {
  const auto supply = std::ranges::find(supplies, need.name, &Supply::name);
  if (supply == supplies.end()) {
    std::vector<std::string> names;
    // Whoever asks for gpus does not mean cpus.
    for (const Supply& each : supplies) {
      if (::strncasecmp(each.name.c_str(), need.name.c_str(), 1) == 0) names.push_back(each.name);
    }
    const std::string hint = suggestion(need.name, names);
    throw Error("unknown resource " + quoted_name(need.name) +
                (hint.empty() ? "; the settings name them under `resources`" : hint));
  }
  if (need.amount <= supply->total) return;
  throw Error(
      fmt::format("it needs {} of {}, and there is only {}; need less, or raise resources.{}",
                  format_amount(need.name, need.amount), quoted_name(need.name),
                  format_amount(need.name, supply->total), need.name));
}

bool can_ever_be_met(const Needs& needs, const Supplies& supplies) {
  return std::ranges::all_of(needs, [&supplies](const Need& need) {
    const auto supply = std::ranges::find(supplies, need.name, &Supply::name);
    return need.amount <= (supply != supplies.end() ? supply->total : 0);
  });
}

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
    const bool is_named = std::ranges::contains(needs_, need.name, &Need::name);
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
