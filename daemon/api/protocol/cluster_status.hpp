// What the rest of the daemon needs to know about the cluster.
#pragma once

#include <cstdint>
#include <string>

namespace jobmill::protocol {

struct ClusterStatus {
  bool connected = false;
  std::uint64_t backlog = 0;      // jobs in the stream, from all owners
  std::uint64_t outstanding = 0;  // ours, out in the cluster
  std::uint64_t running = 0;      // taken from the stream by this host
  std::size_t max_job_bytes = 0;
  std::string error;
};

}  // namespace jobmill::protocol
