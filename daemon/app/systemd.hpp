// What the daemon has to say to systemd. Without systemd, all of it does nothing.
#pragma once

#include <string>

#include "base/descriptor.hpp"
#include "io/loop.hpp"

namespace jobmill::app {

class Systemd {
 public:
  // The watchdog is fed from the loop, so it bites if that hangs.
  explicit Systemd(io::Loop& loop);

  // The socket from socket activation, if any.
  static Descriptor take_socket();

  static void notify(const std::string& state, const std::string& status);
  static void extend_timeout(Duration from_now, const std::string& status);

 private:
  Duration watchdog_interval_{};
  io::Timer watchdog_;
};

}  // namespace jobmill::app
