// This daemon's side of the cluster jobs that it accepted. To the engine it is one more executor.
// A job stays in the store until its outcome is back, so whatever NATS loses is published again,
// and an outcome is acknowledged only once it is on our own disk.
#pragma once

#include <set>

#include "cluster/attempt_id.hpp"
#include "cluster/puller.hpp"
#include "cluster/spent_claims.hpp"
#include "cluster/streams.hpp"
#include "engine/engine.hpp"
#include "protocol/cluster_status.hpp"

namespace jobmill::cluster {

class Owner final : private engine::Executor {
 public:
  Owner(Bus& bus, Streams& streams, engine::Engine& engine);

  // Once a round of events. True if that left the engine more to do.
  bool pump();
  Instant next_deadline() const { return next_pull_; }

  // About once a second: publishes again what failed or was lost.
  void sweep();

  std::uint64_t backlog() const { return backlog_; }
  std::size_t job_count() const { return slots_.job_count(); }
  const std::vector<protocol::ClusterHost>& hosts() const { return hosts_; }

 private:
  enum class Stage { kUnsent, kSending, kStored, kMissing };

  struct Dispatch {
    AttemptId id;
    std::string subject;
    Stage stage = Stage::kUnsent;
    std::string publication;    // by which the stream drops a repeat of one publish
    bool has_run_once = false;  // a host has started it, and none may again
    std::uint64_t sequence = 0;
    std::uint64_t sweep = 0;  // in which it reached its stage
  };

  bool has_credit() const override;
  std::optional<engine::Failure> send(engine::JobView job, const engine::Sending& sending) override;
  void order(std::uint32_t slot, engine::Orders orders, bool wakes) override;

  // owner.cpp
  std::optional<engine::JobView> sent_job(engine::Serial serial) const;
  std::optional<std::uint32_t> slot_awaiting(const AttemptId& id) const;
  void publish(engine::JobView job, Dispatch& dispatch);
  static std::string payload_of(engine::JobView job, const Dispatch& dispatch);
  void withdraw(engine::Serial serial);
  void on_outcome(Message& message);
  protocol::ClusterHost& hear_from(std::uint32_t slot, const std::string& name);
  void apply_outcome(std::uint32_t slot, protocol::JsonValue outcome);
  void on_notice(const Message& message);

  // audit.cpp
  void find_earlier(std::uint64_t from_sequence);
  void check_outcomes();
  void check_stream();
  void verify(const Dispatch& dispatch);
  void delete_message(std::uint64_t sequence, const std::string& id);
  void read_message(const std::string& query,
                    std::function<void(const Answer&, std::optional<AttemptId>)> done);

  Bus& bus_;
  Streams& streams_;
  engine::Engine& engine_;
  protocol::JsonReader json_{kMessageDepth};
  Puller outcomes_;
  SpentClaims spent_claims_{streams_};
  Instant next_pull_ = Instant::max();
  Instant last_outcome_;
  std::vector<protocol::ClusterHost> hosts_;

  std::map<engine::Serial, Dispatch> dispatches_;
  std::size_t bytes_sending_ = 0;
  std::vector<engine::Serial> to_withdraw_;
  std::map<std::uint64_t, std::string> to_delete_;  // sequences and their ids
  std::size_t deleting_ = 0;
  std::set<std::string> withdrawn_unsent_;  // to delete once their sequence is known
  std::deque<std::pair<engine::Serial, std::string>> to_acknowledge_;

  // Nothing is published until it is known what an earlier run of this daemon left in NATS.
  enum class Start { kUnknown, kSearching, kFetchingOutcomes, kDone } start_ = Start::kUnknown;
  std::map<std::string, std::uint64_t> earlier_messages_;
  bool has_outcome_in_hand_ = false;  // for the job being sent

  std::uint64_t sweeps_ = 0;
  engine::Serial last_verified_ = 0;
  std::uint64_t backlog_ = 0;

  engine::GroupHandle group_;
  engine::ExecutorHandle slots_;
};

}  // namespace jobmill::cluster
