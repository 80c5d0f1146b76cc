// Leads the daemon from serving to the end of its loop:
//
//   draining      Running jobs have shutdown_grace. Durable submits are stored.
//   interrupting  The jobs that outlasted it are stopped.
//   last call     If the socket outlasts the daemon, new connections wait for the next one, and
//                 those that have just come may finish their calls.
//   storing       No job is taken, so that even under a flood the last commit comes.
//   closing       Runners end, and the last replies are written.
//
// Each stage has a deadline. For a restart the socket stays open, and keeps its name.
#pragma once

#include "app/committer.hpp"
#include "cluster/cluster.hpp"
#include "server/server.hpp"
#include "server/socket_keeper.hpp"
#include "supervisor/supervisor.hpp"

namespace jobmill::app {

class Shutdown {
 public:
  struct Parts {
    io::Loop& loop;
    const settings::Settings& settings;
    store::Store& store;
    engine::Engine& engine;
    supervisor::Supervisor& supervisor;
    server::Server& server;
    server::SocketKeeper& socket;
    const Committer& committer;
    const std::optional<cluster::Cluster>& cluster;
  };

  enum class Aim { kStop, kRestart };

  // It begins at once.
  Shutdown(const Parts& parts, Aim aim);

  Aim aim() const { return aim_; }
  void stop_instead();

  // Call it in each round of events, once the engine has settled.
  void advance();

 private:
  enum class Stage { kDraining, kInterrupting, kLastCall, kStoring, kClosing };

  void enter(Stage stage, Duration time);
  bool has_running_jobs() const;
  void begin_last_call();
  void begin_storing();
  void begin_closing();
  void tell_systemd() const;

  const Parts parts_;
  Aim aim_;
  const Instant grace_ends_;
  Stage stage_ = Stage::kDraining;
  io::Timer deadline_;
  Instant newcomers_since_;
};

}  // namespace jobmill::app
