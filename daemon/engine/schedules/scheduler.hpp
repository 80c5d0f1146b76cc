// Starts the runs of schedules. Like the engine it does no I/O and reads no clock. What it must
// remember across a restart goes into the same commit as the run it starts.
#pragma once

#include <map>

#include "engine/engine.hpp"
#include "schedules/cron.hpp"

namespace jobmill::schedules {

struct Schedule {
  std::string expression;
  Cron cron;
  Zone zone;
  bool catch_up = true;
  engine::Blueprint job;
};

using Schedules = std::map<std::string, Schedule>;

class Scheduler {
 public:
  struct Entry {
    Schedule schedule;
    engine::ScheduleMark mark;
    WallTime looked_until;  // no run up to this time is still owed
    WallTime next;
    bool catches_up = false;  // a run that was missed waits for the last chain, and is not skipped
  };

  // `marks` are those in the store. Runs belong to `user`.
  Scheduler(engine::Engine& engine, const engine::Authority& authority, engine::UserId user,
            const std::vector<engine::ScheduleMark>& marks);

  void configure(const Schedules& schedules);

  // Gives the schedules that were due but did not run, each with the cause.
  std::map<std::string, std::string> start_due();
  WallTime next_due() const;

  // Works out each next run anew, in case the system's zone has changed.
  void replan();

  // Throws Error.
  engine::JobView start_now(const std::string& name);

  const std::map<std::string, Entry>& entries() const { return entries_; }

 private:
  void plan(Entry& entry);
  engine::JobView start(Entry& entry);
  bool can_start() const { return engine_.storage_error().empty() && !engine_.is_shutting_down(); }

  engine::Engine& engine_;
  const engine::Authority& authority_;
  const engine::UserId user_;
  std::map<std::string, engine::ScheduleMark> stored_marks_;  // until the first configure()
  std::map<std::string, Entry> entries_;
  std::chrono::sys_time<std::chrono::minutes> planned_in_;
};

}  // namespace jobmill::schedules
