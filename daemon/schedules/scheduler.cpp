#include "schedules/scheduler.hpp"

#include "base/text.hpp"

namespace jobmill::schedules {
namespace {

// A clock that goes back by less repeats no run. By more, it was wrong, and is believed anew.
constexpr auto kLargestClockStep = std::chrono::hours(3);

}  // namespace

Scheduler::Scheduler(jobs::Engine& engine, jobs::UserId user,
                     const std::vector<jobs::ScheduleMark>& marks)
    : engine_(engine), user_(user) {
  for (const jobs::ScheduleMark& mark : marks) stored_marks_[mark.name] = mark;
}

void Scheduler::configure(const Schedules& schedules) {
  const WallTime now = engine_.wall();
  std::map<std::string, Entry> entries;
  for (const auto& [name, schedule] : schedules) {
    const auto known = entries_.find(name);
    const bool runs_already = known != entries_.end();
    jobs::ScheduleMark mark = runs_already ? known->second.mark : stored_marks_[name];
    WallTime from = now;
    if (const std::string rule = schedule.expression + " " + schedule.zone_name;
        mark.rule != rule) {
      mark = {name, now, mark.last_run, mark.last_job, rule};
      engine_.mark_schedule(mark);  // so that even a first run is known to have been missed
    } else if (runs_already ? known->second.next <= now : schedule.catch_up) {
      from = mark.handled_until;
    }
    if (mark.handled_until - now < kLargestClockStep) from = std::max(from, mark.handled_until);
    from = std::min<WallTime>(from, now + kLargestClockStep);
    const WallTime next = schedule.cron.next_after(from, schedule.zone);
    entries.emplace(name, Entry{schedule, mark, next, next <= now});
  }
  for (const auto& [name, entry] : entries_) stored_marks_[name] = entry.mark;
  for (auto& [name, mark] : stored_marks_) {
    const bool was_removed = !schedules.contains(name) && !std::exchange(mark.rule, {}).empty();
    if (was_removed) engine_.mark_schedule(mark);
  }
  entries_ = std::move(entries);
  stored_marks_.clear();
}

std::vector<std::string> Scheduler::start_due() {
  std::vector<std::string> skipped;
  const WallTime now = engine_.wall();
  for (auto& [name, entry] : entries_) {
    const bool clock_was_wrong = entry.mark.handled_until - now > kLargestClockStep;
    const bool due = entry.next <= now && !clock_was_wrong;
    if (!(due || clock_was_wrong) || !can_start()) continue;
    if (entry.catches_up && engine_.chain_is_running(name)) continue;
    entry.catches_up = false;
    entry.mark.handled_until = now;
    entry.next = entry.schedule.cron.next_after(now, entry.schedule.zone);
    if (due && start(entry) == nullptr) skipped.push_back(name);
    engine_.mark_schedule(entry.mark);
  }
  return skipped;
}

WallTime Scheduler::next_due() const {
  WallTime earliest = WallTime::max();
  if (!can_start()) return earliest;
  for (const auto& [name, entry] : entries_) {
    if (!entry.catches_up || !engine_.chain_is_running(name)) {
      earliest = std::min(earliest, entry.next);
    }
  }
  return earliest;
}

jobs::Job& Scheduler::start_now(const std::string& name) {
  const auto found = entries_.find(name);
  if (found == entries_.end()) {
    throw Error("there is no schedule " + quoted_name(name) + suggestion(name, keys_of(entries_)));
  }
  engine_.check_accepting(true);
  jobs::Job* job = start(found->second);
  if (job == nullptr) {
    throw Error(Reason::kConflict, "the last run of " + quoted_name(name) +
                                       ", or another job with its unique_key, has not finished");
  }
  engine_.mark_schedule(found->second.mark);
  return *job;
}

jobs::Job* Scheduler::start(Entry& entry) {
  const jobs::Blueprint& blueprint = entry.schedule.job;
  if (engine_.chain_is_running(entry.mark.name) ||
      engine_.table().find_by_key(user_, blueprint.options.unique_key) != nullptr) {
    return nullptr;
  }
  jobs::Job& job = engine_.spawn(user_, blueprint, blueprint.args, {.schedule = entry.mark.name});
  entry.mark.last_run = engine_.wall();
  entry.mark.last_job = job.serial;
  return &job;
}

}  // namespace jobmill::schedules
