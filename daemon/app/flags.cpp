#include "app/flags.hpp"

#include <sys/stat.h>

#include <filesystem>

#include "app/daemon.hpp"
#include "base/error.hpp"
#include "protocol/users.hpp"
#include "settings/places.hpp"
#include "settings/review.hpp"

namespace jobmill::app {

// A file that is there but cannot be read, or a link that leads nowhere, is an error to report.
std::string Flags::config_file() const {
  if (!config.empty()) return config;
  const std::string& file = settings::default_places().settings_file;
  struct stat status{};
  const bool is_absent =
      ::lstat(file.c_str(), &status) != 0 && (errno == ENOENT || errno == ENOTDIR);
  return is_absent ? "" : file;
}

settings::Settings Flags::load_settings(const settings::Trust& trust) const {
  const std::string file = config_file();
  settings::Settings loaded =
      file.empty() ? settings::parse("", "") : settings::load(file, trust, this_machine());
  if (!socket.empty()) loaded.socket.path = socket;
  if (!state_dir.empty()) loaded.state_dir = std::filesystem::absolute(state_dir);
  if (!plugin_dirs.empty()) loaded.plugin_dirs.clear();
  for (const std::string& folder : plugin_dirs) {
    loaded.plugin_dirs.push_back(std::filesystem::absolute(folder));
  }
  if (loaded.state_dir.empty()) {
    throw Error("this user has no home for durable jobs; name a folder with --state-dir");
  }
  if (!loaded.socket.group.empty()) {
    loaded.socket.group_id = protocol::find_group(loaded.socket.group);
  }
  loaded.doubts = settings::find_doubts(loaded);
  return loaded;
}

}  // namespace jobmill::app
