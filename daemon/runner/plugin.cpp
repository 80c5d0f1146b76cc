#include "runner/plugin.hpp"

#include <dlfcn.h>

#include <stdexcept>

#include "base/descriptor.hpp"

namespace jobmill::runner {
namespace {

// Where the structs of version 1 end. No later version has smaller ones.
constexpr std::size_t kFirstPluginSize = offsetof(abi::Plugin, size);
constexpr std::size_t kFirstTaskSize = offsetof(abi::Task, destroy) + sizeof(abi::Task::destroy);
constexpr std::size_t kFirstFailureSize =
    offsetof(abi::Failure, signal) + sizeof(abi::Failure::signal);

abi::Plugin read_description(const abi::Plugin* theirs) {
  const auto version = copy_from_plugin<std::uint32_t>(theirs, sizeof(std::uint32_t));
  if (version == 1) {
    auto ours = copy_from_plugin<abi::Plugin>(theirs, kFirstPluginSize);
    ours.task_size = kFirstTaskSize;
    ours.failure_size = kFirstFailureSize;
    return ours;
  }
  if (version != abi::kVersion) {
    throw std::runtime_error("it has interface version " + std::to_string(version) + ", not 1 or " +
                             std::to_string(abi::kVersion) + "; build it with this release's SDK");
  }
  const auto ours = copy_from_plugin<abi::Plugin>(theirs, theirs->size);
  if (ours.task_size < kFirstTaskSize || ours.failure_size < kFirstFailureSize) {
    throw std::runtime_error("its structs are too small; build it with this release's SDK");
  }
  return ours;
}

}  // namespace

Plugin open_plugin(const std::string& path) {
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
  const abi::Plugin described = read_description(entry());
  if (described.task_count == 0) throw std::runtime_error("it has no tasks; add a JOBMILL_TASK");
  Plugin plugin{{}, described.start, described.stop, described.failure_size};
  const auto* next = reinterpret_cast<const std::byte*>(described.tasks);
  for (std::uint32_t index = 0; index < described.task_count; ++index) {
    plugin.tasks.push_back(copy_from_plugin<abi::Task>(next, described.task_size));
    next += described.task_size;
  }
  return plugin;
}

void leave_working_folder() {
  if (::chdir("/proc/self/task") != 0) throw_errno("cannot enter /proc");
}

}  // namespace jobmill::runner
