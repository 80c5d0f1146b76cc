// Starts runner processes, with five descriptors, a session and a small environment of their own.
#pragma once

#include <array>

#include "base/descriptor.hpp"
#include "settings/settings.hpp"

namespace jobmill::supervisor {

// The PATH that runners get, unless an env_file has one.
std::string runners_path();

class Launcher {
 public:
  // Holds the program open, so that runners still match this daemon after a package upgrade.
  Launcher();

  // `inherited` become the descriptors from link::kReadingBellDescriptor up.
  // Throws std::system_error.
  pid_t launch(const std::string& plugin_name, bool is_foreign, const std::array<int, 5>& inherited,
               settings::Environment environment) const;

 private:
  Descriptor program_;
};

}  // namespace jobmill::supervisor
