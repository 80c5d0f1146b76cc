// How many cores this process can keep busy.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace jobmill::pool {

// The tightest CPU quota on this process's cgroups (v1 or v2) and their ancestors, in cores.
// `root` is put before every path that is read.
std::optional<double> cpu_quota(const std::string& root = "");

// The lesser of affinity and quota, rounded up.
std::uint32_t usable_cores();

}  // namespace jobmill::pool
