// The daemon's command line, which wins over its settings file.
#pragma once

#include "settings/settings.hpp"

namespace jobmill::app {

struct Flags {
  std::string config;
  std::string socket;
  std::string state_dir;
  std::vector<std::string> plugin_dirs;

  // The file that is read, or empty if there is none.
  std::string config_file() const;

  // Throws Error.
  settings::Settings load_settings(const settings::Trust& trust = {}) const;
};

}  // namespace jobmill::app
