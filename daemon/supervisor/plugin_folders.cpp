#include "supervisor/plugin_folders.hpp"

#include <sys/inotify.h>

#include <cstring>

#include "base/text.hpp"
#include "io/log.hpp"

namespace jobmill::supervisor {
namespace {

namespace fs = std::filesystem;

// A copy or an install is several events.
constexpr Duration kSettlingTime = std::chrono::milliseconds(50);
constexpr int kMostLinks = 16;
constexpr std::uint32_t kChanges =
    IN_CLOSE_WRITE | IN_MOVE | IN_CREATE | IN_DELETE | IN_ATTRIB | IN_DELETE_SELF | IN_MOVE_SELF;

void add(std::vector<PluginFile>& files, PluginFile file) {
  std::erase_if(files, [&](const PluginFile& other) { return other.name == file.name; });
  files.push_back(std::move(file));
}

}  // namespace

PluginFolders::PluginFolders(io::Loop& loop, io::Handler on_change)
    : events_(loop, kSettlingTime, std::move(on_change)) {}

std::vector<PluginFile> PluginFolders::scan(const settings::Settings& settings) {
  std::vector<PluginFile> files;
  events_.renew([&] {
    // First, since a folder that is watched again gets the later events in place of these.
    for (const std::string& folder : settings.plugin_dirs) events_.watch_moves_on_way_to(folder);
    for (const auto& [name, plugin] : settings.plugins) {
      if (!plugin.python.cwd.empty()) events_.watch_moves_on_way_to(plugin.python.cwd);
    }
    for (const std::string& folder : settings.plugin_dirs) list(folder, files);
    for (PluginFile& file : files) {
      if (!file.source.path.ends_with(".py")) continue;
      file.source.python = settings.plugin(file.name).python;
      follow_links(*file.source.python);
    }
    for (const auto& [name, plugin] : settings.plugins) {
      if (!plugin.python.module.empty()) add(files, {name, follow_application(plugin.python)});
    }
  });
  return files;
}

void PluginFolders::follow_links(const settings::Python& python) {
  if (python.interpreter.starts_with('/')) {
    watch_way_to(fs::path(python.interpreter).parent_path(), kMostLinks);
  }
  if (!python.cwd.empty()) watch_way_to(python.cwd, kMostLinks);
}

// Of its code, only the named module is watched, so that a deploy can say when it is complete.
Source PluginFolders::follow_application(const settings::Python& python) {
  follow_links(python);
  if (python.cwd.empty()) return {python.module, python};
  const std::string stem = python.cwd + "/" + replaced(python.module, ".", "/");
  for (const std::string& path : {stem + "/__init__.py", stem + ".py"}) {
    if (::access(path.c_str(), F_OK) != 0) continue;
    watch_way_to(path, kMostLinks);
    events_.watch(path, kChanges);
    return {path, python};
  }
  // It may be installed, or be about to be written.
  events_.watch(fs::path(stem).parent_path(), IN_CREATE | IN_MOVED_TO | IN_MASK_ADD);
  return {python.module, python};
}

void PluginFolders::list(const std::string& folder, std::vector<PluginFile>& files) {
  watch_way_to(folder, kMostLinks);
  events_.watch(folder, kChanges);
  std::error_code error;
  std::set<fs::path> paths;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    paths.insert(entry->path());
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    log::error("cannot read the plugin folder {}: {}", folder, error.message());
  }
  for (const fs::path& path : paths) {
    const bool is_plugin = path.extension() == ".so" || path.extension() == ".py";
    if (!is_plugin || path.filename().string().starts_with('.')) continue;
    if (fs::is_symlink(path, error)) {
      watch_way_to(path, kMostLinks);
      events_.watch(fs::weakly_canonical(path, error).parent_path(), kChanges);
    }
    add(files, {path.stem(), {path}});
  }
}

// Watches the folder that holds each link on the way, or in which a missing step would appear.
void PluginFolders::watch_way_to(const fs::path& path, int links_left) {
  fs::path reached;
  for (const fs::path& step : path) {
    std::error_code error;
    const fs::file_status status = fs::symlink_status(reached / step, error);
    if (!fs::exists(status) || fs::is_symlink(status)) events_.watch(reached, kChanges);
    if (!fs::exists(status)) return;
    if (fs::is_symlink(status) && links_left > 0) {
      watch_way_to(reached / fs::read_symlink(reached / step, error), links_left - 1);
    }
    reached /= step;
  }
}

}  // namespace jobmill::supervisor
