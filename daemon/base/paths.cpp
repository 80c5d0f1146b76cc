#include "base/paths.hpp"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>

namespace jobmill {
namespace {

constexpr const char* kRunnerName = "jobmill-runner";

std::string absolute_from_environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && value[0] == '/' ? value : "";
}

std::string private_temporary_dir() { return "/tmp/jobmill-" + std::to_string(::geteuid()); }

std::string user_dir(const char* variable, const char* below_home) {
  if (auto dir = absolute_from_environment(variable); !dir.empty()) return dir + "/jobmill";
  const std::string home = absolute_from_environment("HOME");
  if (::access(home.c_str(), W_OK) != 0) return private_temporary_dir() + below_home;
  return home + below_home + "/jobmill";
}

// systemd sets these for the service. Those of some other service that started us do not count.
std::string service_dir(const char* variable) {
  std::string dir = absolute_from_environment(variable);
  return dir.ends_with("/jobmill") ? dir : "";
}

std::string config_dir() {
  if (auto dir = service_dir("CONFIGURATION_DIRECTORY"); !dir.empty()) return dir;
  return ::geteuid() == 0 ? "/etc/jobmill" : user_dir("XDG_CONFIG_HOME", "/.config");
}

std::filesystem::path program_dir() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

bool in_build_tree() { return std::filesystem::exists(program_dir() / kRunnerName); }

std::filesystem::path installed_private_dir() {
  return (program_dir() / JOBMILL_BIN_TO_PRIVATE).lexically_normal();
}

}  // namespace

std::string own_socket_path() {
  if (::geteuid() == 0) return kSystemSocket;
  const std::string runtime = absolute_from_environment("XDG_RUNTIME_DIR");
  const bool usable = ::access(runtime.c_str(), W_OK) == 0;
  return (usable ? runtime + "/jobmill" : private_temporary_dir()) + "/jobmill.sock";
}

std::string default_state_dir() {
  if (auto dir = service_dir("STATE_DIRECTORY"); !dir.empty()) return dir;
  return ::geteuid() == 0 ? "/var/lib/jobmill" : user_dir("XDG_STATE_HOME", "/.local/state");
}

std::string default_config_path() { return config_dir() + "/jobmill.yaml"; }

std::vector<std::string> default_plugin_dirs() {
  const auto shipped = in_build_tree() ? program_dir().parent_path() : installed_private_dir();
  return {shipped / "plugins", config_dir() + "/plugins"};
}

std::string runner_program_path() {
  return (in_build_tree() ? program_dir() : installed_private_dir()) / kRunnerName;
}

}  // namespace jobmill
