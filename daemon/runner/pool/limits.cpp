#include "pool/limits.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>

#include "base/clock.hpp"
#include "base/descriptor.hpp"
#include "base/processes.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace jobmill::pool {
namespace {

bool has_name(std::string_view names, std::string_view wanted) {
  return std::ranges::contains(split(names, ','), wanted);
}

// Lines of /proc/self/cgroup read "id:controllers:path", and v2 names no controllers.
std::string_view own_group(std::string_view memberships, std::string_view controller) {
  for (const std::string_view line : split(memberships, '\n')) {
    const auto fields = split(line, ':');
    if (fields.size() < 3) continue;
    if (controller.empty() ? fields[1].empty() : has_name(fields[1], controller)) {
      return line.substr(fields[0].size() + fields[1].size() + 2);
    }
  }
  return {};
}

std::string text_of(const std::string& path) { return read_file(path).value_or(""); }

// The number at the start. "max" and the like stand for no limit.
std::int64_t limit_in(const std::string& path) {
  const std::int64_t number = std::strtoll(text_of(path).c_str(), nullptr, 10);
  return number > 0 ? std::min(number, kPlenty) : kPlenty;
}

std::int64_t count_in(const std::string& path) {
  return std::strtoll(text_of(path).c_str(), nullptr, 10);
}

// The number on the line that starts so, or zero.
std::int64_t value_after(const std::string& text, std::string_view label) {
  for (const std::string_view line : split(text, '\n')) {
    if (line.starts_with(label)) return std::strtoll(&line.front() + label.size(), nullptr, 10);
  }
  return 0;
}

void tighten(Supply& supply, Stock stock, std::int64_t limit, std::int64_t used) {
  supply.limit[stock] = std::min(supply.limit[stock], limit);
  supply.free[stock] = std::min(supply.free[stock], limit - used);
}

void add_memory_of_machine(Supply& supply, const std::string& root) {
  const std::string figures = text_of(root + "/proc/meminfo");
  const auto bytes = [&](std::string_view label) -> std::int64_t {
    return value_after(figures, label) * std::int64_t{kKiB};
  };
  const std::int64_t total = bytes("MemTotal:");
  if (total > 0) tighten(supply, kMemory, total, total - bytes("MemAvailable:"));
}

void add_memory_of_group(Supply& supply, const std::string& folder, bool is_unified) {
  const std::int64_t limit =
      is_unified ? std::min(limit_in(folder + "/memory.max"), limit_in(folder + "/memory.high"))
                 : limit_in(folder + "/memory.limit_in_bytes");
  if (limit == kPlenty) return;
  const std::string figures = text_of(folder + "/memory.stat");
  const std::string prefix = is_unified ? "" : "total_";
  const std::int64_t cache = value_after(figures, prefix + "active_file ") +
                             value_after(figures, prefix + "inactive_file ") +
                             value_after(figures, "slab_reclaimable ");
  const std::int64_t used =
      count_in(folder + (is_unified ? "/memory.current" : "/memory.usage_in_bytes"));
  tighten(supply, kMemory, limit, used - cache);
}

// A process's `task` folder belongs to its user, and has a link for each thread and two more.
std::int64_t threads_of_user(const std::string& root) {
  std::int64_t threads = 0;
  for (const pid_t pid : numbered_entries(root + "/proc")) {
    struct stat folder{};
    if (::stat((root + "/proc/" + std::to_string(pid) + "/task").c_str(), &folder) != 0) continue;
    if (folder.st_uid == ::getuid()) threads += static_cast<std::int64_t>(folder.st_nlink) - 2;
  }
  return threads;
}

std::int64_t soft_limit(int resource) {
  rlimit limit{};
  ::getrlimit(resource, &limit);
  return static_cast<std::int64_t>(std::min<rlim_t>(limit.rlim_cur, kPlenty));
}

void add_processes_of_user(Supply& supply, const std::string& root) {
  const std::int64_t limit = soft_limit(RLIMIT_NPROC);
  if (limit == kPlenty || ::getuid() == 0) return;  // it does not bind root
  // The count of everyone's is in "0.1 0.2 0.3 1/230 4711", and does while the limit is far off.
  const std::string load = text_of(root + "/proc/loadavg");
  const std::size_t slash = load.find('/');
  const std::int64_t all =
      slash != std::string::npos ? std::strtoll(&load[slash + 1], nullptr, 10) : limit;
  tighten(supply, kProcesses, limit, all < limit / 2 ? all : threads_of_user(root));
}

std::uint32_t cores_in_affinity() {
  std::array<cpu_set_t, 8> sets{};  // one set holds only 1,024 cores
  if (::sched_getaffinity(::getpid(), sizeof sets, sets.data()) != 0) return 1;
  return CPU_COUNT_S(sizeof sets, sets.data());
}

// To find the cgroups takes longer than to read them, and a process seldom moves.
const Limits& recent_limits() {
  constexpr Duration kLife = std::chrono::seconds(1);
  static thread_local std::optional<Limits> limits;
  static thread_local Instant found_at;
  if (!limits || Clock::now() - found_at > kLife) {
    limits.emplace();
    found_at = Clock::now();
  }
  return *limits;
}

}  // namespace

Limits::Limits(std::string root)
    : root_(std::move(root)),
      memberships_(text_of(root_ + "/proc/self/cgroup")),
      mounts_(text_of(root_ + "/proc/self/mountinfo")),
      cpu_groups_(find_groups("cpu")),
      memory_groups_(find_groups("memory")),
      pids_groups_(find_groups("pids")) {}

std::vector<Limits::Group> Limits::find_groups(std::string_view controller) const {
  enum Field { kMountedGroup = 3, kMountPoint, kFewestFields = 10 };
  std::vector<Group> groups;
  for (const std::string_view line : split(mounts_, '\n')) {
    const bool unified = line.contains(" - cgroup2 ");
    if (!unified && !line.contains(" - cgroup ")) continue;
    const auto fields = split(line, ' ');
    if (fields.size() < kFewestFields) continue;
    if (!unified && !has_name(fields.back(), controller)) continue;

    // A container mounts only its own part of the tree.
    std::string_view group = own_group(memberships_, unified ? "" : controller);
    const std::string_view mounted = fields[kMountedGroup];
    if (mounted != "/") group = group.starts_with(mounted) ? group.substr(mounted.size()) : "";
    if (group == "/") group = "";
    while (true) {
      groups.push_back({root_ + std::string(fields[kMountPoint]) + std::string(group), unified});
      const std::size_t slash = group.rfind('/');
      if (slash == std::string_view::npos) break;
      group = group.substr(0, slash);
    }
  }
  return groups;
}

// Both versions give a quota and a period. "max" and -1 stand for no quota.
std::optional<double> Limits::cpu_quota() const {
  std::optional<double> tightest;
  for (const auto& [folder, is_unified] : cpu_groups_) {
    const std::string text = is_unified ? text_of(folder + "/cpu.max")
                                        : text_of(folder + "/cpu.cfs_quota_us") + " " +
                                              text_of(folder + "/cpu.cfs_period_us");
    char* rest = nullptr;
    const double quota = std::strtod(text.c_str(), &rest);
    const double period = std::strtod(rest, nullptr);
    if (quota <= 0 || period <= 0) continue;
    tightest = std::min(tightest.value_or(quota / period), quota / period);
  }
  return tightest;
}

Supply Limits::supply() const {
  Supply supply;
  add_memory_of_machine(supply, root_);
  for (const auto& [folder, is_unified] : memory_groups_) {
    add_memory_of_group(supply, folder, is_unified);
  }
  add_processes_of_user(supply, root_);
  for (const Group& group : pids_groups_) {
    const std::int64_t limit = limit_in(group.folder + "/pids.max");
    if (limit < kPlenty) {
      tighten(supply, kProcesses, limit, count_in(group.folder + "/pids.current"));
    }
  }
  supply.limit[kDescriptors] = soft_limit(RLIMIT_NOFILE);
  return supply;
}

std::uint32_t usable_cores() {
  const double cores = cores_in_affinity();
  const double quota = recent_limits().cpu_quota().value_or(cores);
  return static_cast<std::uint32_t>(std::ceil(std::min(cores, quota)));
}

Supply read_supply() { return recent_limits().supply(); }

}  // namespace jobmill::pool
