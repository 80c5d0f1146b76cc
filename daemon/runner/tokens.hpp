// Parses JSON for a plugin with simdjson, which is many times as fast as nlohmann/json and which
// a plugin need not link this way.
#pragma once

#include <jobmill/abi.hpp>

namespace jobmill::runner {

// As abi::Host::parse.
void parse_tokens(abi::Text json, void (*take)(void* target, const abi::Token*), void* target);

}  // namespace jobmill::runner
