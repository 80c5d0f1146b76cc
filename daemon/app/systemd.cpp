#include "app/systemd.hpp"

#include <sys/socket.h>
#include <systemd/sd-daemon.h>

#include <stdexcept>

namespace jobmill::app {

Systemd::Systemd(io::Loop& loop)
    : watchdog_(loop, [this] {
        ::sd_notify(0, "WATCHDOG=1");
        watchdog_.start(watchdog_interval_);
      }) {
  std::uint64_t microseconds = 0;
  if (::sd_watchdog_enabled(0, &microseconds) <= 0) return;
  watchdog_interval_ = std::chrono::microseconds(microseconds / 2);
  watchdog_.start(watchdog_interval_);
}

Descriptor Systemd::take_socket() {
  const int count = ::sd_listen_fds(1);
  if (count <= 0) return {};
  if (count > 1 || ::sd_is_socket(SD_LISTEN_FDS_START, AF_UNIX, SOCK_STREAM, 1) <= 0) {
    throw std::runtime_error("socket activation must pass one listening Unix stream socket");
  }
  return Descriptor(SD_LISTEN_FDS_START);
}

void Systemd::notify(const std::string& state, const std::string& status) {
  ::sd_notify(0, (state + "\nSTATUS=" + status).c_str());
}

void Systemd::extend_timeout(Duration from_now, const std::string& status) {
  notify("EXTEND_TIMEOUT_USEC=" + std::to_string(from_now / std::chrono::microseconds(1)), status);
}

}  // namespace jobmill::app
