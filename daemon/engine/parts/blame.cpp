#include "parts/blame.hpp"

#include <fmt/format.h>

#include "parts/lanes.hpp"

namespace jobmill::engine {
namespace {

// Points against a job for being there when its runner died. At kSuspect it runs alone.
constexpr std::uint32_t kSuspect = 20;
constexpr std::uint32_t kIfCulpritKnown = 1;
constexpr std::uint32_t kIfCulpritUnknown = kSuspect / 2;

constexpr std::uint32_t kDaemonDeathsToSuspect = 3;
constexpr std::uint32_t kDaemonDeathsToConvict = 5;
constexpr std::uint32_t kHostDeathsToConvict = 3;

// After the daemon has died, this many starts go to disk first, to find out if a job killed it.
constexpr std::size_t kCarefulStarts = 1024;

// A remote job's deaths are those of other hosts.
std::uint32_t deaths_here(const Job& job) {
  return job.rare && job.lane->route != Route::kRemote ? job.rare->daemon_deaths : 0;
}

}  // namespace

Blame::Verdict Blame::judge(Job& running, bool is_culprit, const Scene& scene) {
  if (scene.is_deliberate) return Verdict::kBystander;
  Suspicion& suspicion = running.details().suspicion;
  const bool ran_alone = scene.had_one_job && suspicion.points >= kSuspect;
  if (!ran_alone && !is_culprit) {
    const std::uint32_t more = scene.culprit_is_known ? kIfCulpritKnown : kIfCulpritUnknown;
    suspicion.points = static_cast<std::uint8_t>(std::min(suspicion.points + more, kSuspect));
    return Verdict::kBystander;
  }
  const bool is_first_conviction = suspicion.may_be_pardoned;
  suspicion = {kSuspect, false};  // so that its retries hurt nobody else
  return ran_alone && is_first_conviction ? Verdict::kGuiltyAlone : Verdict::kGuilty;
}

// Each job gets this once, which bounds the runs of a second culprit.
void Blame::pardon(Job& suspect) {
  Suspicion& suspicion = suspect.details().suspicion;
  if (suspicion.may_be_pardoned) suspicion = {0, false};
}

bool Blame::is_suspect(const Job& job) {
  if (!job.rare) return false;
  return job.rare->suspicion.points >= kSuspect || deaths_here(job) >= kDaemonDeathsToSuspect;
}

std::optional<Failure> Blame::note_daemon_death(Job& job) {
  if (++job.details().daemon_deaths < kDaemonDeathsToConvict) return std::nullopt;
  return Failure{Kind::kCrash, fmt::format("the daemon died {} times while this job was running",
                                           kDaemonDeathsToConvict)};
}

std::optional<Failure> Blame::note_host_death(Job& job) {
  if (++job.details().daemon_deaths < kHostDeathsToConvict) return std::nullopt;
  return Failure{Kind::kCrash, "one host after another died while it had this job", true};
}

bool Blame::needs_careful_start(const Job& job) {
  if (job.serial <= last_recovered_ && careful_starts_ < kCarefulStarts) {
    ++careful_starts_;
    return true;
  }
  return deaths_here(job) > 0;
}

bool Blame::must_wait(const Job& job) const {
  return running_daemon_suspect_ != nullptr && deaths_here(job) >= kDaemonDeathsToSuspect;
}

void Blame::note_sent(const Job& job) {
  if (deaths_here(job) >= kDaemonDeathsToSuspect) running_daemon_suspect_ = &job;
}

void Blame::note_left(const Job& job) {
  if (running_daemon_suspect_ == &job) running_daemon_suspect_ = nullptr;
}

}  // namespace jobmill::engine
