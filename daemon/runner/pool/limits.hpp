// What the kernel lets this process and its children use: by affinity, cgroups and resource limits.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "pool/amounts.hpp"

namespace jobmill::pool {

class Limits {
 public:
  // Finds the process's cgroups (v1 or v2) and their ancestors. `root` is put before every path
  // that is read.
  explicit Limits(std::string root = "");

  // The tightest quota, in cores.
  std::optional<double> cpu_quota() const;

  // Memory that the kernel can take back from its cache of files counts as free. Of descriptors
  // it gives only the limit.
  Supply supply() const;

 private:
  struct Group {
    std::string folder;
    bool is_unified;
  };

  std::vector<Group> find_groups(std::string_view controller) const;

  std::string root_;
  std::string memberships_;
  std::string mounts_;
  std::vector<Group> cpu_groups_;
  std::vector<Group> memory_groups_;
  std::vector<Group> pids_groups_;
};

// The lesser of affinity and quota, rounded up.
std::uint32_t usable_cores();

// The supply as it is now.
Supply read_supply();

}  // namespace jobmill::pool
