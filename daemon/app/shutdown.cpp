#include "app/shutdown.hpp"

#include "app/signals.hpp"
#include "app/systemd.hpp"

namespace jobmill::app {
namespace {

constexpr Duration kTimeToClose = std::chrono::seconds(4);
constexpr Duration kTimeForNewcomers = std::chrono::seconds(1);

}  // namespace

Shutdown::Shutdown(const Parts& parts, Aim aim)
    : parts_(parts),
      aim_(aim),
      grace_ends_(Clock::now() + parts.settings.shutdown_grace),
      deadline_(parts.loop, [] {}) {
  log::info("{}; running jobs have {} to finish", aim == Aim::kStop ? "stopping" : "restarting",
            format_duration(parts_.settings.shutdown_grace));
  tell_systemd();
  enter(Stage::kDraining, parts_.settings.shutdown_grace);
  parts_.server.announce_shutdown();
  parts_.engine.begin_shutdown();
}

void Shutdown::stop_instead() {
  log::info("stopping instead of restarting");
  aim_ = Aim::kStop;
  tell_systemd();
}

void Shutdown::advance() {
  const bool is_late = !deadline_.pending();
  switch (stage_) {
    case Stage::kDraining:
      if (!has_running_jobs()) {
        begin_last_call();
      } else if (is_late) {
        enter(Stage::kInterrupting, parts_.settings.kill_grace + kTimeToClose);
        parts_.engine.stop_running_jobs();
      }
      break;
    case Stage::kInterrupting:
      if (is_late || !has_running_jobs()) begin_last_call();
      break;
    case Stage::kLastCall:
      if (is_late || !parts_.server.has_connection_since(newcomers_since_)) begin_storing();
      break;
    case Stage::kStoring:
      if (is_late || parts_.committer.is_idle()) begin_closing();
      break;
    case Stage::kClosing:
      parts_.server.flush();
      if (is_late || (parts_.server.is_flushed() && !parts_.supervisor.has_processes())) {
        parts_.loop.stop();
      }
      break;
  }
}

void Shutdown::enter(Stage stage, Duration time) {
  stage_ = stage;
  deadline_.start(time);
  parts_.loop.post([] {});  // the new stage may have nothing to wait for
}

bool Shutdown::has_running_jobs() const {
  return parts_.engine.jobs_sent_here() > 0 || (parts_.cluster && parts_.cluster->is_busy());
}

// Where the socket outlasts us, a client that came a moment later would be served by the next
// daemon. So one that came just in time must not be cut off either.
void Shutdown::begin_last_call() {
  if (aim_ == Aim::kRestart || parts_.socket.is_systemds()) {
    parts_.server.stop_accepting();
    newcomers_since_ = Clock::now() - kTimeForNewcomers;
    enter(Stage::kLastCall, kTimeForNewcomers);
  } else {
    begin_storing();
  }
}

// A store that cannot write has the rest of the grace to recover.
void Shutdown::begin_storing() {
  enter(Stage::kStoring, std::max<Duration>(kTimeToClose, grace_ends_ - Clock::now()));
  parts_.engine.close_intake();
}

void Shutdown::begin_closing() {
  const bool is_clean = !has_running_jobs() && parts_.committer.is_idle();
  enter(Stage::kClosing, kTimeToClose);
  if (aim_ == Aim::kRestart) {
    hold_orders();
  } else {
    parts_.socket.release();
    parts_.server.take_listener().reset();
  }
  parts_.supervisor.stop();
  parts_.server.abandon_calls();
  if (is_clean) parts_.store.mark_stopped();
}

void Shutdown::tell_systemd() const {
  const Duration longest = parts_.settings.shutdown_grace + parts_.settings.kill_grace +
                           kTimeForNewcomers + 4 * kTimeToClose;
  // After STOPPING, systemd would not take the next program's READY.
  Systemd::notify(
      fmt::format("{}=1\nEXTEND_TIMEOUT_USEC={}", aim_ == Aim::kStop ? "STOPPING" : "RELOADING",
                  longest / std::chrono::microseconds(1)),
      "Letting running jobs finish");
}

}  // namespace jobmill::app
