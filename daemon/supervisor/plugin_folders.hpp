// Finds the plugin files, and says when they may have changed: by a write, a rename, or the switch
// of any symbolic link on the way to them.
#pragma once

#include <filesystem>

#include "io/folder_events.hpp"
#include "supervisor/image.hpp"

namespace jobmill::supervisor {

struct PluginFile {
  std::string name;  // the file's, less its extension
  Source source;
};

class PluginFolders {
 public:
  PluginFolders(io::Loop& loop, io::Handler on_change);

  // In order of folder and name, and then the applications. Each hides any earlier of its name.
  std::vector<PluginFile> scan(const settings::Settings& settings);

 private:
  void list(const std::string& folder, std::vector<PluginFile>& files);
  void follow_links(const settings::Python& python);
  Source follow_application(const settings::Python& python);
  void watch_way_to(const std::filesystem::path& path, int links_left);

  io::FolderEvents events_;
};

}  // namespace jobmill::supervisor
