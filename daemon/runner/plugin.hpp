// Opens a plugin file. It stays open until the process ends: nothing calls dlclose.
#pragma once

#include <jobmill/abi.hpp>
#include <span>
#include <string>

namespace jobmill::runner {

// Throws std::runtime_error if the file is no plugin, or one for another interface version.
const abi::Plugin& open_plugin(const std::string& path);

// Jobs from many folders share a process, so a relative path has no meaning in it. This enters a
// folder in which there is no file to read and none can be made, not even by root.
void leave_working_folder();

inline std::span<const abi::Task> tasks_of(const abi::Plugin& plugin) {
  return {plugin.tasks, plugin.task_count};
}

}  // namespace jobmill::runner
