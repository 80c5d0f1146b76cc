// A daemon for one command. It has the user's plugins but not their settings, whose schedules and
// ports belong to another daemon. However this program ends, it is stopped and its folder removed.
#pragma once

#include <jobmill/connection.hpp>

namespace jobmill::cli {

class PrivateDaemon {
 public:
  PrivateDaemon();
  PrivateDaemon(const PrivateDaemon&) = delete;
  PrivateDaemon& operator=(const PrivateDaemon&) = delete;
  ~PrivateDaemon();

  // Waits until it listens. Throws ConnectionError if it has ended instead.
  client::Connection connect();

 private:
  std::string folder_;
  pid_t keeper_ = 0;
};

}  // namespace jobmill::cli
