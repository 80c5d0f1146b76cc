#include "supervisor/plugin_folders.hpp"

#include <sys/inotify.h>

#include <cstring>

#include "io/log.hpp"

namespace jobmill::supervisor {
namespace {

namespace fs = std::filesystem;

// A copy or an install is several events.
constexpr Duration kSettlingTime = std::chrono::milliseconds(50);
constexpr int kMostLinks = 16;
constexpr std::uint32_t kChanges =
    IN_CLOSE_WRITE | IN_MOVE | IN_CREATE | IN_DELETE | IN_ATTRIB | IN_DELETE_SELF | IN_MOVE_SELF;

}  // namespace

PluginFolders::PluginFolders(io::Loop& loop, io::Handler on_change)
    : events_(loop, kSettlingTime, std::move(on_change)) {}

std::vector<PluginFile> PluginFolders::scan(const std::vector<std::string>& folders) {
  std::vector<PluginFile> files;
  events_.renew([&] {
    // First, since a folder that is watched again gets the later events in place of these.
    for (const std::string& folder : folders) events_.watch_moves_on_way_to(folder);
    for (const std::string& folder : folders) list(folder, files);
  });
  return files;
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
    if (path.extension() != ".so" || path.filename().string().starts_with('.')) continue;
    if (fs::is_symlink(path, error)) {
      watch_way_to(path, kMostLinks);
      events_.watch(fs::weakly_canonical(path, error).parent_path(), kChanges);
    }
    std::erase_if(files, [&](const PluginFile& file) { return file.name == path.stem(); });
    files.push_back({path.stem(), path});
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
