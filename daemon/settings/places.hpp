// Where the daemon's files are when nothing says otherwise.
#pragma once

#include <string>
#include <vector>

namespace jobmill::settings {

// The settings and the state folder are empty for a user who has no home.
struct Places {
  std::string settings_file;
  std::string state_dir;
  std::string socket;
  std::vector<std::string> plugin_dirs;  // the shipped plugins, then the user's own
};

// Found once, so that a reload sees the same as the start did.
const Places& default_places();

}  // namespace jobmill::settings
