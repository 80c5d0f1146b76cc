// Wires the parts together, and leads them through the start, each round of events and a reload.
#pragma once

#include "api/events.hpp"
#include "api/schedule_owners.hpp"
#include "app/committer.hpp"
#include "app/fetcher.hpp"
#include "app/flags.hpp"
#include "app/handover.hpp"
#include "app/program_check.hpp"
#include "app/restart.hpp"
#include "app/shutdown.hpp"
#include "app/systemd.hpp"
#include "cluster/cluster.hpp"
#include "io/date_timer.hpp"
#include "metrics/endpoint.hpp"
#include "server/server.hpp"
#include "server/socket_keeper.hpp"
#include "supervisor/supervisor.hpp"

namespace jobmill::app {

// The cores and memory that this process may use.
settings::Machine this_machine();

class Daemon final : private api::Surroundings {
 public:
  // These throw if the daemon cannot start.
  Daemon(Flags flags, settings::Settings settings, const Invocation& invocation, Handover given);
  ~Daemon();
  // Gives the socket if the daemon is to restart.
  std::optional<Handover> run();

 private:
  using AfterReload = std::function<void(api::Reloaded)>;

  std::map<std::string, api::TaskListing> tasks() const override;
  std::vector<api::PluginListing> plugins() const override;
  std::size_t memory_of(const std::string& plugin) const override;
  std::optional<protocol::ClusterStatus> cluster() const override;
  void refresh_reports(io::Handler done) override { supervisor_.refresh_reports(std::move(done)); }
  void apply_sizes() override;
  void reload(AfterReload done) override;
  void restart(bool now, Restart::Done done) override { restart_.ask(now, std::move(done)); }
  std::optional<api::RestartStatus> restart_status() const override { return restart_.status(); }

  void recover();
  void open_for_clients();
  void announce_ready() const;
  std::size_t max_output() const;
  void apply_policies();
  void apply_settings();
  std::unique_ptr<metrics::Endpoint> open_metrics(const std::string& listen);
  void require_same_places(const settings::Settings& fresh) const;
  void prepare_for(const settings::Settings& fresh);
  void finish_reload(settings::Settings fresh, const AfterReload& done);
  void check_restart(const Restart::Done& done);
  std::optional<Error> objection_to(const settings::Settings& fresh);
  void on_signal(int signal);
  void end_round();
  void release_memory_of_backlog();
  void tidy();
  void begin_shutdown(Shutdown::Aim aim);

  const Flags flags_;
  settings::Settings settings_;
  Handover given_;
  io::Loop loop_;
  io::Errands errands_{loop_};
  Systemd systemd_{loop_};
  store::Store store_;
  api::Events events_{settings_};
  engine::Engine engine_;
  const api::Identity own_identity_{::geteuid()};
  const api::Gate own_gate_{settings_, *this, own_identity_};  // for guests
  schedules::Scheduler scheduler_;
  api::Service service_{loop_, errands_, engine_, events_, store_, scheduler_, settings_, *this};
  api::ScheduleOwners schedule_owners_{service_};
  supervisor::Supervisor supervisor_{service_};
  server::Server server_{service_};
  server::SocketKeeper socket_{loop_, [this](Descriptor made) { server_.listen(std::move(made)); }};
  std::optional<Committer> committer_;
  Fetcher fetcher_{loop_, engine_, store_};
  std::unique_ptr<metrics::Endpoint> metrics_;
  std::optional<cluster::Cluster> cluster_;

  io::Timer engine_timer_{loop_, [] {}};
  io::DateTimer date_timer_{loop_};
  io::Timer tidy_timer_{loop_, [this] { tidy(); }};
  bool had_traffic_ = false;   // since the last tidy()
  std::size_t most_jobs_ = 0;  // likewise
  std::size_t jobs_at_release_ = 0;

  ProgramCheck program_check_;
  Restart restart_{engine_, [this](const Restart::Done& done) { check_restart(done); },
                   [this] { begin_shutdown(Shutdown::Aim::kRestart); }};
  std::optional<Shutdown> shutdown_;
};

}  // namespace jobmill::app
