#include "settings/places.hpp"

#include <pwd.h>
#include <unistd.h>

#include "base/paths.hpp"

namespace jobmill::settings {
namespace {

struct FolderKind {
  const char* service_variable;
  const char* for_root;
  const char* user_variable;
  const char* below_home;
};

constexpr FolderKind kConfigFolder{"CONFIGURATION_DIRECTORY", "/etc/jobmill", "XDG_CONFIG_HOME",
                                   "/.config"};
constexpr FolderKind kStateFolder{"STATE_DIRECTORY", "/var/lib/jobmill", "XDG_STATE_HOME",
                                  "/.local/state"};

std::string home_dir() {
  std::string home = absolute_from_environment("HOME");
  if (!home.empty()) return home;
  const passwd* user = ::getpwuid(::geteuid());
  return user != nullptr && user->pw_dir[0] == '/' ? user->pw_dir : "";
}

std::string find_folder(const FolderKind& kind) {
  // systemd sets these for the service. Those of some other service that started us do not count.
  std::string of_service = absolute_from_environment(kind.service_variable);
  if (of_service.ends_with("/jobmill")) return of_service;
  if (::geteuid() == 0) return kind.for_root;

  const std::string of_user = absolute_from_environment(kind.user_variable);
  if (!of_user.empty()) return of_user + "/jobmill";
  const std::string home = home_dir();
  return home.empty() ? "" : home + kind.below_home + "/jobmill";
}

Places find_places() {
  Places places{.state_dir = find_folder(kStateFolder),
                .socket = own_socket_path(),
                .plugin_dirs = {shipped_plugin_dir()}};
  if (const std::string config = find_folder(kConfigFolder); !config.empty()) {
    places.settings_file = config + "/jobmill.yaml";
    places.plugin_dirs.push_back(config + "/plugins");
  }
  return places;
}

}  // namespace

const Places& default_places() {
  static const Places kPlaces = find_places();
  return kPlaces;
}

}  // namespace jobmill::settings
