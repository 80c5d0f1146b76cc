#include "io/folder_events.hpp"

#include <sys/inotify.h>

#include <array>
#include <cstring>

namespace jobmill::io {

FolderEvents::FolderEvents(Loop& loop, Duration settling_time, Handler on_change)
    : settling_time_(settling_time), settled_(loop, std::move(on_change)) {
  inotify_.reset(::inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
  if (!inotify_) {
    inotify_error_ = errno;
    return;
  }
  events_ = std::make_unique<Watch>(loop, inotify_.get(), [this](auto) { on_events(); });
  events_->await(Watch::kReadable);
}

void FolderEvents::renew(const Handler& add_watches) {
  const std::set<int> earlier = std::exchange(watches_, {});
  sees_all_ = true;
  add_watches();
  for (const int old : earlier) {
    if (!watches_.contains(old)) ::inotify_rm_watch(inotify_.get(), old);
  }
}

void FolderEvents::watch(const std::filesystem::path& path, std::uint32_t inotify_events) {
  const int number = ::inotify_add_watch(inotify_.get(), path.c_str(), inotify_events);
  if (number >= 0) {
    watches_.insert(number);
    return;
  }
  // A folder on the way may be missing, or open to us only for passing through.
  const int error = inotify_ ? errno : inotify_error_;
  if (error == ENOENT || error == ENOTDIR || error == EACCES) return;
  sees_all_ = false;
  const char* cause = error == ENOSPC   ? "raise fs.inotify.max_user_watches"
                      : error == EMFILE ? "raise fs.inotify.max_user_instances"
                                        : std::strerror(error);
  refusals_.write(log::Level::kWarning,
                  fmt::format("cannot watch {} for changes: {}", path.string(), cause));
}

void FolderEvents::watch_moves_on_way_to(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::path above;
  for (const std::filesystem::path& step : std::filesystem::weakly_canonical(path, error)) {
    above /= step;
    watch(above, IN_MOVE_SELF);
  }
}

void FolderEvents::on_events() {
  std::array<char, 4096> events;
  while (::read(inotify_.get(), events.data(), events.size()) > 0) continue;
  settled_.fire_by(Clock::now() + settling_time_);
  events_->await(Watch::kReadable);
}

}  // namespace jobmill::io
