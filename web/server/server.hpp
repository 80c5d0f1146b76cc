// Accepts connections, and keeps them within their number and their time.
#pragma once

#include <string>

#include "base/web_options.hpp"

namespace jobmill::web {

struct Invocation {
  WebOptions options;
  std::string socket_path;  // empty to look for it
  bool has_own_login = false;
};

// Ends the process at SIGTERM or SIGINT. Throws std::runtime_error if it cannot start.
void serve(const Invocation& invocation);

}  // namespace jobmill::web
