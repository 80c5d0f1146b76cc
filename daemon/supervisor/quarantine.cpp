#include "supervisor/quarantine.hpp"

namespace jobmill::supervisor {
namespace {

constexpr Duration kLongSuspect = std::chrono::seconds(1);

// Each is a process with the plugin loaded, and running out of memory is one way to be suspected.
constexpr std::size_t kMostInQuarantine = 4;

}  // namespace

void Quarantine::add(RunnerProcess& runner) {
  runner.set_role(engine::Role::kQuarantine);
  members_.push_back({&runner});
}

bool Quarantine::contains(const RunnerProcess* runner) const {
  return std::ranges::contains(members_, runner, &Member::runner);
}

std::vector<RunnerProcess*> Quarantine::remove_spent(bool suspects_wait) {
  std::vector<RunnerProcess*> spent;
  std::erase_if(members_, [&](const Member& member) {
    const RunnerProcess& runner = *member.runner;
    const bool is_needed = suspects_wait || runner.slots_in_use() > 0;
    const bool is_broken = runner.has_failed() || runner.is_stuck();
    if (is_needed && !is_broken) return false;
    spent.push_back(member.runner);
    return true;
  });
  return spent;
}

std::vector<RunnerProcess*> Quarantine::remove_all() {
  std::vector<RunnerProcess*> all;
  all.reserve(members_.size());
  for (const Member& member : members_) all.push_back(member.runner);
  members_.clear();
  return all;
}

void Quarantine::note_sendings(Instant now) {
  for (Member& member : members_) {
    if (member.jobs_sent == member.runner->jobs_sent()) continue;
    member.jobs_sent = member.runner->jobs_sent();
    member.last_sending = now;
  }
}

Instant Quarantine::next_runner_due() const {
  if (members_.size() >= kMostInQuarantine) return Instant::max();
  Instant due = Instant::min();
  for (const Member& member : members_) {
    // It is still loading, or the suspects wait for something other than a runner.
    if (member.runner->slots_in_use() == 0) return Instant::max();
    due = std::max(due, member.last_sending + kLongSuspect);
  }
  return due;
}

}  // namespace jobmill::supervisor
