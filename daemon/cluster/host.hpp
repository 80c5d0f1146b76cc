// This daemon's side of the cluster jobs that it runs. To the engine it is one more client, whose
// jobs are attached. It lets go of a job's message only after the outcome is in the stream.
#pragma once

#include <list>
#include <set>

#include "cluster/attempt_id.hpp"
#include "cluster/delivery.hpp"
#include "cluster/guest_output.hpp"
#include "cluster/puller.hpp"
#include "cluster/recent_set.hpp"
#include "cluster/streams.hpp"
#include "engine/engine.hpp"

namespace jobmill::cluster {

class Host final : private engine::Client {
 public:
  Host(Bus& bus, Streams& streams, engine::Engine& engine, const engine::Authority& authority);

  // Once a round of events: asks for as many jobs as are likely to start soon.
  void pump();
  Instant next_deadline() const { return next_pump_; }

  // Several times within ack_wait: keeps the jobs alive, and repeats what failed.
  void sweep();

  const std::string& name() const { return name_; }
  std::size_t job_count() const { return guests_.size(); }

 private:
  struct Source {
    const engine::TaskInfo* task;
    std::unique_ptr<Puller> puller;
    std::set<std::string> unstarted;
    std::size_t starts = 0;  // in this short while, and in the one before
    std::size_t earlier_starts = 0;
    Instant rests_until;  // after it gave jobs back, unless one of its own ends first
  };

  enum class Stage { kUnclaimed, kClaiming, kAdmitted, kUnreported, kReporting, kUnreleased };

  struct Guest {
    AttemptId id;
    Source* source = nullptr;
    Message message;
    Delivery delivery;
    Stage stage = Stage::kUnclaimed;
    engine::Serial serial = 0;  // here, once admitted
    Instant arrived;
    engine::Rerun rerun = engine::Rerun::kFreely;
    std::string signature;  // on its claim, if it needs one
    bool claimed = false;
    bool host_lost = false;
    std::uint32_t output_attempt = 0;
    GuestOutput output;
    std::optional<engine::Progress> progress;  // not announced yet
    std::string report;

    // Whether this attempt may start only once, on any host.
    bool runs_once() const { return rerun != engine::Rerun::kFreely; }
  };

  void on_parked(engine::JobView /*job*/, const Error& /*lack_of_room*/) override {}
  void on_refused(engine::JobView job, const Error& error) override;
  void on_detached(engine::JobView /*job*/) override {}
  void on_outcome(engine::JobView job, const engine::Outcome& outcome) override;
  void on_output(engine::JobView job, std::uint64_t seq, std::string_view data) override;
  void on_progress(engine::JobView job, const engine::Progress& progress) override;

  Guest* find(std::string_view id);
  void pull(Source& source);
  void announce_due();
  void on_job(Source& source, Message& message);
  void on_cancel(const std::string& id);
  void claim(Guest& guest);
  void on_claim_taken(const std::string& id);
  void ask_claimant(Guest& guest);
  void admit(Guest& guest);
  void give_back_hoarded(Source& source);
  void decline_cancelled(Guest& guest);
  void note_starts(Source& source);
  void announce(Guest& guest);
  void conclude(Guest& guest, const engine::Outcome& outcome);
  void conclude(Guest& guest, const engine::Failure& failure) {
    conclude(guest, {engine::State::kFailed, {}, &failure});
  }
  void report(Guest& guest);
  void give_back(Guest& guest);
  void put_off(Guest& guest, Duration delay);
  void let_go(Guest& guest, std::string acknowledgement);

  Bus& bus_;
  Streams& streams_;
  engine::Engine& engine_;
  const engine::Authority& authority_;
  protocol::JsonReader json_{kMessageDepth};
  std::string name_;
  std::list<Source> sources_;
  std::map<std::string, Guest, std::less<>> guests_;
  std::deque<std::pair<Instant, std::string>> to_announce_;
  RecentSet<std::string, 50'000> recently_cancelled_;
  // Messages whose outcome is in the stream, in case our acknowledgement does not get through.
  RecentSet<std::pair<engine::Serial, std::uint64_t>, 50'000> recently_settled_;
  Instant window_end_;
  Instant next_pump_ = Instant::max();
  engine::ClientHandle client_;
};

}  // namespace jobmill::cluster
