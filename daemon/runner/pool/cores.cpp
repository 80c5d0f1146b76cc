#include "pool/cores.hpp"

#include <sched.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>

#include "base/descriptor.hpp"
#include "base/text.hpp"

namespace jobmill::pool {
namespace {

bool names_cpu(std::string_view controllers) {
  const auto names = split(controllers, ',');
  return std::ranges::find(names, "cpu") != names.end();
}

// Lines of /proc/self/cgroup read "id:controllers:path", and v2 names no controllers.
std::optional<std::string_view> own_group(std::string_view memberships, bool unified) {
  for (const std::string_view line : split(memberships, '\n')) {
    const auto fields = split(line, ':');
    if (fields.size() >= 3 && (unified ? fields[1].empty() : names_cpu(fields[1]))) {
      return line.substr(fields[0].size() + fields[1].size() + 2);
    }
  }
  return std::nullopt;
}

// Both versions give a quota and a period. "max" and -1 stand for no quota.
std::optional<double> quota_of_group(const std::string& folder, bool unified) {
  const auto read = [&](const char* name) { return read_file(folder + name).value_or(""); };
  const std::string text =
      unified ? read("/cpu.max") : read("/cpu.cfs_quota_us") + " " + read("/cpu.cfs_period_us");
  char* rest = nullptr;
  const double quota = std::strtod(text.c_str(), &rest);
  const double period = std::strtod(rest, nullptr);
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

std::uint32_t cores_in_affinity() {
  std::array<cpu_set_t, 8> sets{};  // one set holds only 1,024 cores
  if (::sched_getaffinity(::getpid(), sizeof sets, sets.data()) != 0) return 1;
  return CPU_COUNT_S(sizeof sets, sets.data());
}

}  // namespace

std::optional<double> cpu_quota(const std::string& root) {
  enum Field { kMountedGroup = 3, kMountPoint, kFewestFields = 10 };
  const std::string memberships = read_file(root + "/proc/self/cgroup").value_or("");
  const std::string mounts = read_file(root + "/proc/self/mountinfo").value_or("");
  std::optional<double> tightest;
  for (const std::string_view line : split(mounts, '\n')) {
    const bool unified = line.find(" - cgroup2 ") != std::string_view::npos;
    if (!unified && line.find(" - cgroup ") == std::string_view::npos) continue;
    const auto fields = split(line, ' ');
    if (fields.size() < kFewestFields || !(unified || names_cpu(fields.back()))) continue;

    // A container mounts only its own part of the tree.
    std::string_view group = own_group(memberships, unified).value_or("");
    const std::string_view mounted = fields[kMountedGroup];
    if (mounted != "/") group = group.starts_with(mounted) ? group.substr(mounted.size()) : "";
    while (true) {
      const auto quota =
          quota_of_group(root + std::string(fields[kMountPoint]) + std::string(group), unified);
      if (quota && (!tightest || *quota < *tightest)) tightest = quota;
      const std::size_t slash = group.rfind('/');
      if (slash == std::string_view::npos) break;
      group = group.substr(0, slash);
    }
  }
  return tightest;
}

std::uint32_t usable_cores() {
  const double cores = cores_in_affinity();
  return static_cast<std::uint32_t>(std::ceil(std::min(cores, cpu_quota().value_or(cores))));
}

}  // namespace jobmill::pool
