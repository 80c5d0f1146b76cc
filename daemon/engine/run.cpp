#include "engine/run.hpp"

#include "flows/core.hpp"

namespace jobmill::engine {

bool Run::spawn(const Authority& authority, const Child& child) {
  return core_.spawning.spawn(authority, job_of(job_), child);
}

bool Run::gather() { return core_.spawning.gather(job_of(job_)); }

std::optional<Receipt> Run::checkpoint(std::string_view data) {
  return core_.spawning.checkpoint(job_of(job_), data);
}

std::string_view Run::last_checkpoint() const {
  const Extras* extras = job_of(job_).find_extras();
  return extras != nullptr ? extras->checkpoint : std::string_view();
}

Headcount Run::children() const {
  const Brood* brood = job_of(job_).brood();
  return brood != nullptr ? brood->family().counts.children : Headcount();
}

OutcomePage Run::outcomes(Serial after) const {
  OutcomePage page;
  const Brood* brood = job_of(job_).brood();
  if (brood == nullptr) return page;
  if (brood->has_dropped_outcomes()) throw Error(Reason::kTooLarge, outcomes_too_large().message);
  const auto& all = brood->outcomes();
  for (auto next = all.upper_bound(after); next != all.end(); ++next) {
    page.list.append(page.list.empty() ? "[" : ",").append(next->second);
    if (page.list.size() < OutcomePage::kUsualBytes) continue;
    page.resume_after = next->first;
    break;
  }
  return page;
}

bool Run::is_ahead_of_store() const {
  const Job& job = job_of(job_);
  return job.is_durable() && job.lane->user.store_is_behind;
}

void Run::progress(Progress progress) {
  const Job& job = job_of(job_);
  core_.reports.progress(core_.parts.stations.station_of(job), job.slot, std::move(progress));
}

void Run::set_value(std::string_view value) {
  Job& job = job_of(job_);
  verdict_of(job).value = value;
  job.recharge();
}

void Run::set_failure(Failure failure) {
  Job& job = job_of(job_);
  Verdict& verdict = verdict_of(job);
  if (!verdict.ends_run) verdict.failure = std::move(failure);
  job.recharge();
}

void Run::spoil(const Error& refusal) {
  const Kind kind = refusal.reason() == Reason::kTooLarge ? Kind::kTooLarge : Kind::kException;
  set_failure({kind, refusal.what(), true});
  job_of(job_).verdict()->ends_run = true;
}

}  // namespace jobmill::engine
