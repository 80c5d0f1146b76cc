// Starts the runs of schedules. Like the engine it does no I/O and reads no clock. What it must
// remember across a restart goes into the same commit as the run it starts.
#pragma once

#include <functional>
#include <map>
#include <set>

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

// Each user has names of their own, and so have the settings.
struct ScheduleId {
  std::optional<engine::UserId> owner;
  std::string name;

  bool operator<(const ScheduleId& other) const {
    return std::tie(owner, name) < std::tie(other.owner, other.name);
  }
};

class Scheduler {
 public:
  static constexpr std::size_t kMostForUser = 1000;

  struct Entry {
    Schedule schedule;
    engine::ScheduleMark mark;
    WallTime looked_until;  // no run up to this time is still owed
    WallTime next;
    WallTime next_look;
    bool catches_up = false;  // a run that was missed waits for the last chain, and is not skipped
  };

  struct Skipped {
    ScheduleId id;
    std::string cause;
  };

  // Null while it is not known yet what the user may run.
  using AuthorityOf =
      std::function<const engine::Authority*(engine::UserId, const std::string& token)>;

  // `marks` are those in the store. The runs of the settings' schedules belong to `own_user`.
  Scheduler(engine::Engine& engine, engine::UserId own_user,
            const std::vector<engine::ScheduleMark>& marks);

  void configure(const Schedules& schedules);

  // A user's schedule. set() throws Error if they have too many.
  void set(const ScheduleId& id, Schedule schedule, std::string definition, std::string token = {});
  void restore(engine::ScheduleMark mark, Schedule schedule);
  bool remove(const ScheduleId& id);

  // Starts only so many in one call. Gives the schedules that were due but did not run.
  std::vector<Skipped> start_due(const AuthorityOf& authority_of);
  WallTime next_due() const;

  // Works out the next runs of the settings' schedules anew, in case the system's zone has changed.
  void replan();

  // Throws Error.
  engine::JobView start_now(const ScheduleId& id, const engine::Authority& authority);

  const std::map<ScheduleId, Entry>& entries() const { return entries_; }
  std::vector<std::string> names_of(std::optional<engine::UserId> owner) const;
  engine::UserId user_of(const Entry& entry) const { return entry.mark.owner.value_or(own_user_); }
  bool is_running(const Entry& entry) const {
    return engine_.chain_is_running(user_of(entry), entry.mark.name);
  }

 private:
  Entry& put(const ScheduleId& id, Schedule schedule, engine::ScheduleMark stored);
  void erase(const ScheduleId& id);
  void plan(Entry& entry);
  void look_at(Entry& entry, WallTime time);
  void look(Entry& entry, const AuthorityOf& authority_of, std::vector<Skipped>& skipped);
  engine::JobView start(Entry& entry, const engine::Authority& authority);
  bool can_start() const { return engine_.storage_error().empty() && !engine_.is_shutting_down(); }

  engine::Engine& engine_;
  const engine::UserId own_user_;
  std::map<std::string, engine::ScheduleMark> stored_marks_;  // until the first configure()
  std::map<ScheduleId, Entry> entries_;
  std::set<std::pair<WallTime, ScheduleId>> looks_;  // each entry's next_look
  WallTime last_round_;
};

}  // namespace jobmill::schedules
