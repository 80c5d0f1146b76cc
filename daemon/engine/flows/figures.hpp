// What the engine shows of its lanes.
#pragma once

#include "flows/core.hpp"

namespace jobmill::engine {

std::vector<LaneFigures> gather_figures(Core& core);
std::vector<UserFigures> gather_users(Parts& parts);
KeyListing gather_keys(Parts& parts, const Filter& filter, std::size_t most);
GuestLoad load_of_guests(const Parts& parts, const Task& task);

}  // namespace jobmill::engine
