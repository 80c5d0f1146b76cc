// Finds the plugin files, and says when they may have changed: by a write, a rename, or the switch
// of any symbolic link on the way to them.
#pragma once

#include <filesystem>

#include "io/folder_events.hpp"

namespace jobmill::supervisor {

struct PluginFile {
  std::string name;  // the file's, less ".so"
  std::string path;
};

class PluginFolders {
 public:
  PluginFolders(io::Loop& loop, io::Handler on_change);

  // In order of folder and name. A file hides one of the same name in an earlier folder.
  std::vector<PluginFile> scan(const std::vector<std::string>& folders);

 private:
  void list(const std::string& folder, std::vector<PluginFile>& files);
  void watch_way_to(const std::filesystem::path& path, int links_left);

  io::FolderEvents events_;
};

}  // namespace jobmill::supervisor
