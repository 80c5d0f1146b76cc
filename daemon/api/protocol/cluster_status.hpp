// What the rest of the daemon needs to know about the cluster.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/clock.hpp"

namespace jobmill::protocol {

// One that has run jobs of ours since our start.
struct ClusterHost {
  std::string name;
  std::uint64_t attempts = 0;  // that it has ended
  WallTime heard_at;
};

struct ClusterStatus {
  bool connected = false;
  std::uint64_t backlog = 0;      // jobs in the stream, from all owners
  std::uint64_t outstanding = 0;  // ours, out in the cluster
  std::uint64_t running = 0;      // taken from the stream by this host
  std::size_t max_job_bytes = 0;
  std::string error;
  std::string host;  // this one's name
  std::vector<ClusterHost> hosts;
};

}  // namespace jobmill::protocol
