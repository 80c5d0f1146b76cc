// Reads the JSON columns. It applies none of the rules for clients, so a rule that becomes
// stricter cannot stop a start, and it passes over members that it does not know.
#pragma once

#include "engine/record.hpp"
#include "protocol/json_text.hpp"

namespace jobmill::store {

engine::Options decode_options(protocol::JsonValue object);
engine::History decode_history(protocol::JsonValue object);
std::vector<std::uint64_t> decode_numbers(protocol::JsonValue list);

}  // namespace jobmill::store
