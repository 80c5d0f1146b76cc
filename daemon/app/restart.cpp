#include "app/restart.hpp"

#include "base/invariant.hpp"
#include "io/log.hpp"

namespace jobmill::app {
namespace {

// Whether a restart would cost the job its outcome or a retry, now or later.
bool is_at_risk(engine::JobView job) {
  if (job.reruns_freely() || job.route() == engine::Route::kRemote) return false;
  return !job.is_durable() || job.state() == engine::State::kRunning;
}

// An attached job that waits for anything but its turn might do so for ever, and nobody's commands
// would run meanwhile.
bool gets_on_unaided(const engine::Engine& engine, engine::JobView job) {
  if (job.state() == engine::State::kRunning) return true;
  if (job.state() != engine::State::kQueued) return false;
  return job.task().is_served && !engine.is_paused(job.task().name);
}

std::string with_outlook(const Error& objection) {
  return std::string(objection.what()) + "; the daemon goes on as it is";
}

}  // namespace

void Restart::ask(bool now, Done done) {
  check_([this, now, done = std::move(done)](const std::optional<Error>& objection) {
    done(accept(now, objection));
  });
}

std::optional<Error> Restart::accept(bool now, const std::optional<Error>& objection) {
  if (stage_ == Stage::kCalledOff) return Error(Reason::kShuttingDown, "the daemon is stopping");
  if (stage_ == Stage::kDraining) return std::nullopt;
  if (objection) {
    log::error("refused a restart: {}", objection->what());
    return Error(with_outlook(*objection));
  }
  if (stage_ == Stage::kNone) begin_waiting();
  if (now || !must_wait()) {
    begin_draining();
  } else {
    log::info("restarting once the jobs that cannot run again have ended");
  }
  return std::nullopt;
}

void Restart::begin_waiting() {
  invariant(at_risk_.empty(), "one restart waits at a time");
  stage_ = Stage::kWaiting;
  abandoned_for_.clear();
  engine_.set_awaits_restart(true);
  for (auto job = engine_.next_below(engine_.next_serial()); job; job = engine_.before(*job)) {
    if (job->reruns_freely()) continue;
    engine_.refresh(*job);
    if (is_at_risk(*job)) at_risk_.push_front(job->serial());
  }
}

// The job that it finds goes to the front, so most rounds look at only one.
bool Restart::must_wait() {
  for (auto place = at_risk_.begin(); place != at_risk_.end();) {
    const auto job = engine_.find(*place);
    if (!job || !is_at_risk(*job)) {
      place = at_risk_.erase(place);
    } else if (gets_on_unaided(engine_, *job)) {
      at_risk_.splice(at_risk_.begin(), at_risk_, place);
      return true;
    } else {
      ++place;
    }
  }
  return false;
}

void Restart::advance() {
  if (stage_ != Stage::kWaiting || must_wait()) return;
  stage_ = Stage::kChecking;
  check_([this](const std::optional<Error>& objection) { conclude(objection); });
}

void Restart::conclude(const std::optional<Error>& objection) {
  if (stage_ != Stage::kChecking) return;
  if (objection) {
    stage_ = Stage::kNone;
    at_risk_.clear();
    abandoned_for_ = objection->what();
    log::error("abandoned the restart: {}", with_outlook(*objection));
    engine_.set_awaits_restart(false);
  } else if (must_wait()) {
    stage_ = Stage::kWaiting;
  } else {
    begin_draining();
  }
}

void Restart::begin_draining() {
  stage_ = Stage::kDraining;
  at_risk_.clear();
  drain_();
}

std::optional<api::RestartStatus> Restart::status() const {
  using State = api::RestartStatus::State;
  if (stage_ == Stage::kCalledOff) return std::nullopt;
  if (stage_ == Stage::kDraining) return api::RestartStatus{State::kDraining};
  if (stage_ == Stage::kNone) {
    if (abandoned_for_.empty()) return std::nullopt;
    return api::RestartStatus{.state = State::kAbandoned, .error = abandoned_for_};
  }
  api::RestartStatus waiting{State::kWaiting};
  for (const engine::Serial serial : at_risk_) {
    const auto job = engine_.find(serial);
    if (job && is_at_risk(*job) && gets_on_unaided(engine_, *job)) waiting.awaited.push_back(*job);
  }
  return waiting;
}

}  // namespace jobmill::app
