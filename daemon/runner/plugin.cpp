#include "runner/plugin.hpp"

#include <dlfcn.h>

#include <stdexcept>

#include "base/descriptor.hpp"

namespace jobmill::runner {

const abi::Plugin& open_plugin(const std::string& path) {
  void* library = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    std::string_view cause = ::dlerror();
    if (cause.starts_with(path + ": ")) cause.remove_prefix(path.size() + 2);
    throw std::runtime_error(std::string(cause));
  }
  const auto entry = reinterpret_cast<const abi::Plugin* (*)()>(::dlsym(library, abi::kEntryPoint));
  if (entry == nullptr) {
    throw std::runtime_error("it is not a Jobmill plugin; build it with <jobmill/task.hpp>");
  }
  const abi::Plugin* plugin = entry();
  const std::uint32_t version = *reinterpret_cast<const std::uint32_t*>(plugin);
  if (version != abi::kVersion) {
    throw std::runtime_error("it has interface version " + std::to_string(version) + ", not " +
                             std::to_string(abi::kVersion) + "; build it with this release's SDK");
  }
  if (plugin->task_count == 0) throw std::runtime_error("it has no tasks; add a JOBMILL_TASK");
  return *plugin;
}

void leave_working_folder() {
  if (::chdir("/proc/self/task") != 0) throw_errno("cannot enter /proc");
}

}  // namespace jobmill::runner
