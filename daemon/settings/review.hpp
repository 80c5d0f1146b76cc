// Finds what is allowed in the settings but is probably not meant.
#pragma once

#include <string>
#include <vector>

#include "settings/settings.hpp"

namespace jobmill::settings {

// What can be seen without loading the plugins.
std::vector<std::string> find_doubts(const Settings& settings);

struct UnknownNames {
  std::vector<std::string> errors;    // which keep a schedule from running
  std::vector<std::string> warnings;  // a plugin that comes later may have these
};

UnknownNames find_unknown_names(const Settings& settings, const std::vector<std::string>& tasks,
                                const std::vector<std::string>& plugins);

}  // namespace jobmill::settings
