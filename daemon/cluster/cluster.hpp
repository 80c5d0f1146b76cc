// Several hosts on NATS JetStream. Each daemon is the owner of the cluster jobs that it accepts,
// and a host for the tasks that its settings list.
#pragma once

#include "cluster/host.hpp"
#include "cluster/owner.hpp"
#include "protocol/cluster_status.hpp"

namespace jobmill::cluster {

class Cluster {
 public:
  // `authority` answers for the jobs that run here. `identity` must outlast restarts. Throws
  // std::runtime_error for settings that cannot work.
  Cluster(io::Loop& loop, engine::Engine& engine, const engine::Authority& authority,
          const settings::Cluster& settings, std::string identity,
          const OpenTransport& open = open_transport);

  // Ends a round of events. True if that left the engine more to do.
  bool pump();

  // Whether a stop would leave an outcome unreported that could still be reported.
  bool is_busy() const { return host_.job_count() > 0 && bus_.connected(); }

  protocol::ClusterStatus status() const;

 private:
  void sweep();

  Bus bus_;
  Streams streams_;
  Owner owner_;
  Host host_;
  io::Timer sweep_timer_;
  io::Timer pump_timer_;
};

}  // namespace jobmill::cluster
