#include "parts/resources.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "parts/lanes.hpp"

namespace jobmill::engine {
namespace {

constexpr Units kUnitsInOne = 1000;
static_assert(kLeastAmount * kUnitsInOne == 1);

double to_amount(Units units) { return static_cast<double>(units) / kUnitsInOne; }

template <typename Whose>
Turn last_turn_in(const std::map<const Whose*, Turn>& turns, const Whose& whose) {
  const auto found = turns.find(&whose);
  return found != turns.end() ? found->second : 0;
}

}  // namespace

Units to_units(double amount) {
  return std::llround(std::clamp(amount, 0.0, kMostAmount) * kUnitsInOne);
}

void Resource::set_supply(const Supply& supply) {
  total_ = to_units(supply.total);
  items_ = supply.items;
  retired_ = std::ranges::count_if(taken_, [this](const auto& item) { return is_retired(item); });
}

// An item that has left the list takes nothing from those that are on it.
Units Resource::available() const {
  return std::max<Units>(total_ - in_use_ + static_cast<Units>(retired_) * kUnitsInOne, 0);
}

Turn Resource::turn_of(const User& user) const { return last_turn_in(user_turns_, user); }
Turn Resource::turn_of(const Lane& lane) const { return last_turn_in(lane_turns_, lane); }

std::vector<std::string> Resource::take(Units amount) {
  invariant(amount <= available(), "a share is no more than is available");
  in_use_ += amount;
  std::vector<std::string> items;
  if (items_.empty()) return items;
  const Units count = amount / kUnitsInOne;
  for (const std::string& item : items_) {
    if (std::ssize(items) == count) break;
    if (taken_.insert(item).second) items.push_back(item);
  }
  invariant(std::ssize(items) == count, "a listed resource has an item for each that is available");
  return items;
}

void Resource::give_back(Units amount, const std::vector<std::string>& items) {
  in_use_ -= amount;
  for (const std::string& item : items) {
    taken_.erase(item);
    if (is_retired(item)) --retired_;
  }
}

bool Resource::is_retired(const std::string& item) const {
  return !items_.empty() && !std::ranges::contains(items_, item);
}

void Resources::set_supplies(Supplies supplies) {
  supplies_ = std::move(supplies);
  for (auto& [name, resource] : by_name_) resource.set_supply({});
  for (const Supply& supply : supplies_) named(supply.name).set_supply(supply);
}

// One that has left the settings is shown for as long as a job holds some.
std::vector<ResourceFigures> Resources::figures() const {
  std::vector<ResourceFigures> shown;
  for (const auto& [name, resource] : by_name_) {
    const bool is_supplied = std::ranges::contains(supplies_, name, &Supply::name);
    if (!is_supplied && resource.in_use() == 0) continue;
    shown.push_back({name, to_amount(resource.total()), to_amount(resource.in_use())});
  }
  return shown;
}

Share::Share(Resources& resources, const Needs& needs, const Lane& lane)
    : resources_(resources), lane_(lane) {
  const Turn turn = ++resources.last_turn_;
  for (const Need& need : needs) {
    const Units amount = to_units(need.amount);
    if (amount == 0) continue;
    Resource& resource = resources.named(need.name);
    parts_.push_back({.resource = &resource,
                      .amount = amount,
                      .items = resource.take(amount),
                      .users_turn_before = std::exchange(resource.user_turns_[&lane.user], turn),
                      .lanes_turn_before = std::exchange(resource.lane_turns_[&lane], turn)});
    const std::vector<std::string>& items = parts_.back().items;
    text_ += items.empty() ? fmt::format("{}={}\n", need.name, need.amount)
                           : fmt::format("{}={}\n", need.name, fmt::join(items, ","));
  }
}

Share::~Share() {
  for (const Part& part : parts_) part.resource->give_back(part.amount, part.items);
  ++resources_.shares_returned_;
}

void Share::return_turn() {
  for (const Part& part : parts_) {
    Turn& users = part.resource->user_turns_[&lane_.user];
    Turn& lanes = part.resource->lane_turns_[&lane_];
    users = std::min(users, part.users_turn_before);
    lanes = std::min(lanes, part.lanes_turn_before);
  }
}

}  // namespace jobmill::engine
