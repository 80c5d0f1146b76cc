// A restart, from the call until the drain begins. It has the engine hold back the jobs that cannot
// run again, and waits for those that are under way. The new program is checked before the wait
// and after it, since a daemon that has begun to drain cannot go back to serving.
#pragma once

#include <list>

#include "api/surroundings.hpp"
#include "engine/engine.hpp"

namespace jobmill::app {

class Restart {
 public:
  using Done = std::function<void(const std::optional<Error>& refusal)>;
  using Check = std::function<void(Done)>;

  Restart(engine::Engine& engine, Check check, io::Handler drain)
      : engine_(engine), check_(std::move(check)), drain_(std::move(drain)) {}

  void ask(bool now, Done done);

  // Call it in each round of events, once the engine has settled.
  void advance();

  // The daemon is to stop instead.
  void call_off() { stage_ = Stage::kCalledOff; }

  std::optional<api::RestartStatus> status() const;

 private:
  enum class Stage { kNone, kWaiting, kChecking, kDraining, kCalledOff };

  std::optional<Error> accept(bool now, const std::optional<Error>& objection);
  void begin_waiting();
  bool must_wait();
  void conclude(const std::optional<Error>& objection);
  void begin_draining();

  engine::Engine& engine_;
  const Check check_;
  const io::Handler drain_;
  Stage stage_ = Stage::kNone;
  std::list<engine::Serial> at_risk_;  // no job joins these, since the engine lets none start
  std::string abandoned_for_;
};

}  // namespace jobmill::app
