#include "schedules/scheduler.hpp"

#include "base/text.hpp"

namespace jobmill::schedules {
namespace {

// A clock that goes back by less repeats no run. By more, it was wrong, and is believed anew.
std::chrono::minutes largest_step_back(const Schedule& schedule) {
  return schedule.cron.is_periodic() ? std::chrono::minutes(1) : std::chrono::hours(3);
}

std::string rule_of(const Schedule& schedule) {
  return schedule.expression + " " + schedule.zone.name();
}

}  // namespace

Scheduler::Scheduler(engine::Engine& engine, engine::UserId own_user,
                     const std::vector<engine::ScheduleMark>& marks)
    : engine_(engine), own_user_(own_user) {
  for (const engine::ScheduleMark& mark : marks) {
    if (!mark.owner) stored_marks_[mark.name] = mark;
  }
}

void Scheduler::configure(const Schedules& schedules) {
  for (const std::string& name : names_of(std::nullopt)) {
    if (schedules.contains(name)) continue;
    stored_marks_[name] = entries_.at({std::nullopt, name}).mark;
    erase({std::nullopt, name});
  }
  for (const auto& [name, schedule] : schedules) {
    put({std::nullopt, name}, schedule, stored_marks_[name]);
  }
  for (auto& [name, mark] : stored_marks_) {
    if (schedules.contains(name) || mark.rule.empty()) continue;
    mark.rule.clear();
    engine_.mark_schedule(mark);
  }
  stored_marks_.clear();
}

void Scheduler::set(const ScheduleId& id, Schedule schedule, std::string definition,
                    std::string token) {
  if (!entries_.contains(id) && names_of(id.owner).size() >= kMostForUser) {
    throw Error(Reason::kTooLarge, "a user may have " + std::to_string(kMostForUser) +
                                       " schedules; let one spawn a job for each case");
  }
  Entry& entry = put(id, std::move(schedule), {});
  entry.mark.token = std::move(token);
  engine::ScheduleMark mark = entry.mark;
  mark.definition = std::move(definition);
  engine_.mark_schedule(std::move(mark));
}

void Scheduler::restore(engine::ScheduleMark mark, Schedule schedule) {
  const ScheduleId id{mark.owner, mark.name};
  mark.definition = {};
  put(id, std::move(schedule), std::move(mark));
}

// The store may have one that could not be restored.
bool Scheduler::remove(const ScheduleId& id) {
  const bool exists = entries_.contains(id);
  if (exists) erase(id);
  engine_.mark_schedule({.name = id.name, .owner = id.owner});
  return exists;
}

Scheduler::Entry& Scheduler::put(const ScheduleId& id, Schedule schedule,
                                 engine::ScheduleMark stored) {
  const WallTime now = engine_.wall();
  const auto known = entries_.find(id);
  const bool runs_already = known != entries_.end();
  engine::ScheduleMark mark = runs_already ? known->second.mark : std::move(stored);
  WallTime looked_until = now;
  if (mark.rule != rule_of(schedule)) {
    mark = {id.name,  now, mark.last_run, mark.last_job, rule_of(schedule),
            id.owner, {},  mark.token};
    engine_.mark_schedule(mark);  // so that even a first run is known to have been missed
  } else if (runs_already ? known->second.next <= now : schedule.catch_up) {
    looked_until = runs_already ? known->second.looked_until : mark.handled_until;
  }
  if (runs_already) erase(id);
  Entry& entry =
      entries_.emplace(id, Entry{std::move(schedule), std::move(mark), looked_until}).first->second;
  plan(entry);
  entry.catches_up = entry.next <= now;
  return entry;
}

void Scheduler::erase(const ScheduleId& id) {
  looks_.erase({entries_.at(id).next_look, id});
  entries_.erase(id);
}

std::vector<std::string> Scheduler::names_of(std::optional<engine::UserId> owner) const {
  std::vector<std::string> names;
  auto entry = entries_.lower_bound({owner, ""});
  for (; entry != entries_.end() && entry->first.owner == owner; ++entry) {
    names.push_back(entry->first.name);
  }
  return names;
}

void Scheduler::plan(Entry& entry) {
  const WallTime now = engine_.wall();
  if (entry.mark.handled_until - now > largest_step_back(entry.schedule)) {
    entry.mark.handled_until = now;
    engine_.mark_schedule(entry.mark);
  }
  const WallTime from = std::max(entry.mark.handled_until, std::min(entry.looked_until, now));
  entry.next = entry.schedule.cron.next_after(from, entry.schedule.zone);
  if (entry.next > now) entry.looked_until = now;
  const WallTime next_minute =
      std::chrono::floor<std::chrono::minutes>(now) + std::chrono::minutes(1);
  look_at(entry, entry.schedule.zone.can_change() ? std::min(entry.next, next_minute) : entry.next);
  last_round_ = std::max(last_round_, now);
}

void Scheduler::look_at(Entry& entry, WallTime time) {
  const ScheduleId id{entry.mark.owner, entry.mark.name};
  looks_.erase({entry.next_look, id});
  entry.next_look = time;
  looks_.emplace(time, id);
}

void Scheduler::replan() {
  for (const std::string& name : names_of(std::nullopt)) plan(entries_.at({std::nullopt, name}));
}

std::vector<Scheduler::Skipped> Scheduler::start_due(const AuthorityOf& authority_of) {
  constexpr int kLooksInRound = 64;
  std::vector<Skipped> skipped;
  if (entries_.empty() || !can_start()) return skipped;
  const WallTime now = engine_.wall();
  const bool clock_went_back = now < std::exchange(last_round_, now);
  if (clock_went_back) {
    for (auto& [id, entry] : entries_) look_at(entry, now);
  }
  for (int count = 0; count < kLooksInRound && looks_.begin()->first <= now; ++count) {
    look(entries_.at(looks_.begin()->second), authority_of, skipped);
  }
  return skipped;
}

void Scheduler::look(Entry& entry, const AuthorityOf& authority_of, std::vector<Skipped>& skipped) {
  constexpr std::chrono::milliseconds kWhileHeldUp(200);
  const WallTime now = engine_.wall();
  plan(entry);
  if (entry.next > now) return;
  const engine::Authority* authority = authority_of(user_of(entry), entry.mark.token);
  if (authority == nullptr || (entry.catches_up && is_running(entry))) {
    return look_at(entry, now + kWhileHeldUp);
  }
  entry.catches_up = false;
  entry.mark.handled_until = now;
  plan(entry);
  try {
    start(entry, *authority);
  } catch (const Error& refusal) {
    skipped.push_back({{entry.mark.owner, entry.mark.name}, refusal.what()});
  }
  engine_.mark_schedule(entry.mark);
}

WallTime Scheduler::next_due() const {
  return can_start() && !looks_.empty() ? looks_.begin()->first : WallTime::max();
}

engine::JobView Scheduler::start_now(const ScheduleId& id, const engine::Authority& authority) {
  const auto found = entries_.find(id);
  if (found == entries_.end()) {
    throw Error("there is no schedule " + quoted_name(id.name) +
                suggestion(id.name, names_of(id.owner)));
  }
  const engine::JobView job = start(found->second, authority);
  engine_.mark_schedule(found->second.mark);
  return job;
}

engine::JobView Scheduler::start(Entry& entry, const engine::Authority& authority) {
  const std::string& name = entry.mark.name;
  const auto job = engine_.run_schedule(authority, user_of(entry), name, entry.schedule.job);
  if (!job) {
    throw Error(Reason::kConflict, "the last run of " + quoted_name(name) +
                                       ", or another job with its unique_key, has not finished");
  }
  entry.mark.last_run = engine_.wall();
  entry.mark.last_job = job->serial();
  return *job;
}

}  // namespace jobmill::schedules
