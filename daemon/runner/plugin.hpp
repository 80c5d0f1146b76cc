// Opens a plugin file. It stays open until the process ends: nothing calls dlclose.
#pragma once

#include <algorithm>
#include <cstring>
#include <jobmill/abi.hpp>
#include <string>
#include <vector>

namespace jobmill::runner {

// What a plugin offers, in this release's structs, whichever SDK it was built with.
struct Plugin {
  std::vector<abi::Task> tasks;
  const char* (*start)(abi::Text settings) = nullptr;
  void (*stop)() = nullptr;
  std::size_t failure_size = 0;
};

// Throws std::runtime_error if the file is no plugin, or one for an unknown interface version.
Plugin open_plugin(const std::string& path);

// Copies a struct that has `size` bytes in the plugin. Members that the plugin does not know are
// zero, and those that only the plugin knows are left out.
template <typename Struct>
Struct copy_from_plugin(const void* theirs, std::size_t size) {
  Struct ours;
  std::memset(static_cast<void*>(&ours), 0, sizeof ours);
  std::memcpy(static_cast<void*>(&ours), theirs, std::min(size, sizeof ours));
  return ours;
}

// Jobs from many folders share a process, so a relative path has no meaning in it. This enters a
// folder in which there is no file to read and none can be made, not even by root.
void leave_working_folder();

}  // namespace jobmill::runner
