#include "store/volume.hpp"

#include <sys/statvfs.h>

#include <cerrno>
#include <filesystem>

namespace jobmill::store {

Volume Volume::holding(const std::string& path) {
  struct statvfs status{};
  std::string nearest = path;
  while (::statvfs(nearest.c_str(), &status) != 0) {
    if (errno != ENOENT || nearest == "/") return {};
    nearest = std::filesystem::absolute(nearest).parent_path();
  }
  if (status.f_blocks == 0) return {};
  return {status.f_blocks * status.f_frsize, status.f_bavail * status.f_frsize};
}

}  // namespace jobmill::store
