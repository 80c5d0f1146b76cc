// A plugin with an interface version that no runner knows.
#include <jobmill/abi.hpp>

extern "C" [[gnu::visibility("default")]] const jobmill::abi::Plugin* jobmill_plugin_entry() {
  static const jobmill::abi::Plugin plugin{.version = 999};
  return &plugin;
}
