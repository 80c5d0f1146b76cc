#include "cluster/cluster.hpp"

namespace jobmill::cluster {

Cluster::Cluster(io::Loop& loop, engine::Engine& engine, const engine::Authority& authority,
                 const settings::Cluster& settings, std::string identity, const OpenTransport& open)
    : bus_(loop, settings.ack_wait),
      streams_(bus_, settings, std::move(identity)),
      owner_(bus_, streams_, engine),
      host_(bus_, streams_, engine, authority),
      sweep_timer_(loop, [this] { sweep(); }),
      pump_timer_(loop, [] {}) {
  bus_.open(open, settings, [this] {
    streams_.set_up_later();
    streams_.repair();
  });
  sweep();
}

bool Cluster::pump() {
  const bool more_to_do = owner_.pump();
  host_.pump();
  bus_.flush();
  pump_timer_.fire_by(std::min(owner_.next_deadline(), host_.next_deadline()));
  return more_to_do;
}

protocol::ClusterStatus Cluster::status() const {
  std::string error = bus_.connected() ? bus_.refusal() : bus_.error();
  if (error.empty()) error = streams_.error();
  return {streams_.ready(),  owner_.backlog(),   owner_.job_count(),
          host_.job_count(), bus_.max_content(), error,
          host_.name(),      owner_.hosts()};
}

void Cluster::sweep() {
  constexpr int kSweepsWithinAckWait = 4;
  streams_.repair();
  owner_.sweep();
  host_.sweep();
  sweep_timer_.start(std::min<Duration>(std::chrono::seconds(1),
                                        streams_.settings().ack_wait / kSweepsWithinAckWait));
}

}  // namespace jobmill::cluster
