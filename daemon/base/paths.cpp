#include "base/paths.hpp"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>

namespace jobmill {
namespace {

constexpr const char* kRunnerName = "jobmill-runner";

std::filesystem::path program_dir() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

bool in_build_tree() { return std::filesystem::exists(program_dir() / kRunnerName); }

std::filesystem::path installed_private_dir() {
  return (program_dir() / JOBMILL_BIN_TO_PRIVATE).lexically_normal();
}

std::filesystem::path private_dir() {
  return in_build_tree() ? program_dir().parent_path() : installed_private_dir();
}

}  // namespace

std::string absolute_from_environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && value[0] == '/' ? value : "";
}

std::string own_socket_path() {
  if (::geteuid() == 0) return kSystemSocket;
  const std::string runtime = absolute_from_environment("XDG_RUNTIME_DIR");
  if (::access(runtime.c_str(), W_OK) == 0) return runtime + "/jobmill/jobmill.sock";
  return "/tmp/jobmill-" + std::to_string(::geteuid()) + "/jobmill.sock";
}

std::string shipped_plugin_dir() { return private_dir() / "plugins"; }

std::string python_script_path() { return private_dir() / "python/jobmill/_worker/start.py"; }

std::string runner_program_path() {
  return (in_build_tree() ? program_dir() : installed_private_dir()) / kRunnerName;
}

std::string daemon_program_path() { return program_dir() / "jobmilld"; }
std::string web_program_path() { return program_dir() / "jobmill-web"; }

}  // namespace jobmill
