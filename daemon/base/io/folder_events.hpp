// Says when anything happens to some files and folders, once a burst of events has settled.
#pragma once

#include <filesystem>
#include <set>

#include "base/descriptor.hpp"
#include "io/log.hpp"
#include "io/loop.hpp"

namespace jobmill::io {

class FolderEvents {
 public:
  FolderEvents(Loop& loop, Duration settling_time, Handler on_change);

  // Keeps only the watches that `add_watches` makes through the next two.
  void renew(const Handler& add_watches);
  void watch(const std::filesystem::path& path, std::uint32_t inotify_events);
  void watch_moves_on_way_to(const std::filesystem::path& path);

  // False if the system refused a watch, which is logged.
  bool sees_all() const { return sees_all_; }

 private:
  void on_events();

  const Duration settling_time_;
  Descriptor inotify_;
  int inotify_error_ = 0;
  std::unique_ptr<Watch> events_;
  Timer settled_;
  std::set<int> watches_;
  bool sees_all_ = true;
  log::Throttle refusals_{1, 1.0 / 60};
};

}  // namespace jobmill::io
