// Records and their parts as JSON. The store keeps options and history in these same forms, so a
// member that has been released keeps its name and meaning.
#pragma once

#include "engine/record.hpp"
#include "protocol/json_text.hpp"

namespace jobmill::protocol {

inline constexpr std::size_t kLongestInList = 4096;

// Arguments up to this are read for a list, since they may be short enough without an environment.
inline constexpr std::size_t kLongestReadForList = 16 * kKiB;

// For clients. Environments are hidden, and `brief` leaves out large arguments and values.
std::string record_json(const engine::Record& record, bool brief = false);

// `given` is an object. Gives it with the parent's record as `job`. So that a chain does not grow
// without end, that record names its callbacks only by task, and a large one loses its own `job`.
std::string callback_args(std::string_view given, const engine::Record& parent);

engine::Failure read_failure(JsonValue object);

std::string options_json(const engine::Options& options);

enum class Errors { kWith, kWithout };
std::string history_json(const engine::History& history, Errors errors = Errors::kWith);

// The names of the options that `given` sets, and that `kept` has otherwise.
std::vector<std::string> differing_options(const engine::Options& given,
                                           const engine::Options& kept, bool is_command);

// Whether two JSON texts differ only in spacing, escapes and the order of members.
bool same_value(std::string_view left, std::string_view right);

}  // namespace jobmill::protocol
