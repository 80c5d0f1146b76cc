// What a YAML scalar without quotes means, by the core schema of YAML 1.2.
#pragma once

#include <optional>
#include <string>

namespace jobmill::settings {

// The JSON for a number or a boolean, and nothing for text. Throws Error for a number that JSON
// lacks, and for one with a leading zero, which the versions of YAML read differently.
std::optional<std::string> plain_scalar_json(const std::string& text);

}  // namespace jobmill::settings
