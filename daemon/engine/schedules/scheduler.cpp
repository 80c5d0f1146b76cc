#include "schedules/scheduler.hpp"

#include "base/text.hpp"

namespace jobmill::schedules {
namespace {

// A clock that goes back by less repeats no run. By more, it was wrong, and is believed anew.
std::chrono::minutes largest_step_back(const Schedule& schedule) {
  return schedule.cron.is_periodic() ? std::chrono::minutes(1) : std::chrono::hours(3);
}

}  // namespace

Scheduler::Scheduler(engine::Engine& engine, const engine::Authority& authority,
                     engine::UserId user, const std::vector<engine::ScheduleMark>& marks)
    : engine_(engine), authority_(authority), user_(user) {
  for (const engine::ScheduleMark& mark : marks) stored_marks_[mark.name] = mark;
}

void Scheduler::configure(const Schedules& schedules) {
  const WallTime now = engine_.wall();
  std::map<std::string, Entry> entries;
  for (const auto& [name, schedule] : schedules) {
    const auto known = entries_.find(name);
    const bool runs_already = known != entries_.end();
    engine::ScheduleMark mark = runs_already ? known->second.mark : stored_marks_[name];
    WallTime looked_until = now;
    if (const std::string rule = schedule.expression + " " + schedule.zone.name();
        mark.rule != rule) {
      mark = {name, now, mark.last_run, mark.last_job, rule};
      engine_.mark_schedule(mark);  // so that even a first run is known to have been missed
    } else if (runs_already ? known->second.next <= now : schedule.catch_up) {
      looked_until = runs_already ? known->second.looked_until : mark.handled_until;
    }
    Entry& entry = entries.emplace(name, Entry{schedule, mark, looked_until}).first->second;
    plan(entry);
    entry.catches_up = entry.next <= now;
  }
  for (const auto& [name, entry] : entries_) stored_marks_[name] = entry.mark;
  for (auto& [name, mark] : stored_marks_) {
    if (schedules.contains(name) || mark.rule.empty()) continue;
    mark.rule.clear();
    engine_.mark_schedule(mark);
  }
  entries_ = std::move(entries);
  stored_marks_.clear();
  planned_in_ = std::chrono::floor<std::chrono::minutes>(now);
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
}

void Scheduler::replan() {
  planned_in_ = std::chrono::floor<std::chrono::minutes>(engine_.wall());
  for (auto& [name, entry] : entries_) plan(entry);
}

std::map<std::string, std::string> Scheduler::start_due() {
  std::map<std::string, std::string> skipped;
  if (entries_.empty() || !can_start()) return skipped;
  const WallTime now = engine_.wall();
  // Also after any step of the clock that could matter.
  if (std::chrono::floor<std::chrono::minutes>(now) != planned_in_) replan();
  for (auto& [name, entry] : entries_) {
    if (entry.next > now) continue;
    if (entry.catches_up && engine_.chain_is_running(name)) continue;
    entry.catches_up = false;
    entry.mark.handled_until = now;
    plan(entry);
    try {
      start(entry);
    } catch (const Error& refusal) {
      skipped[name] = refusal.what();
    }
    engine_.mark_schedule(entry.mark);
  }
  return skipped;
}

WallTime Scheduler::next_due() const {
  WallTime earliest = WallTime::max();
  if (!can_start()) return earliest;
  for (const auto& [name, entry] : entries_) {
    if (entry.schedule.zone.can_change()) {
      earliest = std::min<WallTime>(earliest, planned_in_ + std::chrono::minutes(1));
    }
    if (!entry.catches_up || !engine_.chain_is_running(name)) {
      earliest = std::min(earliest, entry.next);
    }
  }
  return earliest;
}

engine::JobView Scheduler::start_now(const std::string& name) {
  const auto found = entries_.find(name);
  if (found == entries_.end()) {
    throw Error("there is no schedule " + quoted_name(name) + suggestion(name, keys_of(entries_)));
  }
  const engine::JobView job = start(found->second);
  engine_.mark_schedule(found->second.mark);
  return job;
}

engine::JobView Scheduler::start(Entry& entry) {
  const std::string& name = entry.mark.name;
  const auto job = engine_.run_schedule(authority_, user_, name, entry.schedule.job);
  if (!job) {
    throw Error(Reason::kConflict, "the last run of " + quoted_name(name) +
                                       ", or another job with its unique_key, has not finished");
  }
  entry.mark.last_run = engine_.wall();
  entry.mark.last_job = job->serial();
  return *job;
}

}  // namespace jobmill::schedules
