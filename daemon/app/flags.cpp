#include "app/flags.hpp"

#include <unistd.h>

#include <filesystem>

#include "base/paths.hpp"

namespace jobmill::app {

std::string Flags::config_file() const {
  if (!config.empty()) return config;
  return ::access(default_config_path().c_str(), F_OK) == 0 ? default_config_path() : "";
}

settings::Settings Flags::load_settings() const {
  const std::string file = config_file();
  settings::Settings loaded = file.empty() ? settings::parse("", "") : settings::load(file);
  if (!socket.empty()) loaded.socket.path = socket;
  if (!state_dir.empty()) loaded.state_dir = std::filesystem::absolute(state_dir);
  if (!plugin_dirs.empty()) loaded.plugin_dirs.clear();
  for (const std::string& folder : plugin_dirs) {
    loaded.plugin_dirs.push_back(std::filesystem::absolute(folder));
  }
  return loaded;
}

}  // namespace jobmill::app
