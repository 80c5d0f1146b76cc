#include "engine/handles.hpp"

#include <algorithm>

#include "flows/core.hpp"

namespace jobmill::engine {

ClientHandle::ClientHandle(Core& core, Client& client)
    : core_(core), requester_(std::make_unique<Requester>(client)) {}

ClientHandle::~ClientHandle() { disconnect(); }

void ClientHandle::set_stalled(bool stalled) {
  // Its jobs may be blocked already, by the store.
  if (stalled && !is_stalled()) core_.stalls.review_soon();
  core_.dispatch.set_stalled(*requester_, stalled);
}

void ClientHandle::disconnect() { core_.control.disconnect(*requester_); }
bool ClientHandle::is_stalled() const { return requester_->is_stalled; }
bool ClientHandle::has_jobs() const { return !requester_->jobs.empty(); }
bool ClientHandle::has(JobView job) const { return job_of(job).requester == requester_.get(); }

std::size_t ClientHandle::parked_bytes() const { return requester_->parked_bytes; }
std::size_t ClientHandle::storing_bytes() const { return requester_->storing_bytes; }

std::vector<JobView> ClientHandle::jobs() const {
  return {requester_->jobs.begin(), requester_->jobs.end()};
}

bool GroupHandle::has_suspects() const {
  const auto has_one = [](const Lane* lane) {
    const auto is_of_suspects = [](const auto& entry) {
      return entry.second.has_suspects && !entry.second.waiting.empty();
    };
    return !lane->suspects.empty() || std::ranges::any_of(lane->lines.all(), is_of_suspects);
  };
  return !group_->is_closed && std::ranges::any_of(group_->busy, has_one);
}

ExecutorHandle::ExecutorHandle(Core& core, Executor& executor, const Abilities& abilities,
                               GroupHandle group)
    : core_(core), station_(std::make_unique<Station>(executor, abilities, *group.group_)) {
  core_.parts.stations.add(*station_);
}

ExecutorHandle::~ExecutorHandle() { core_.attempts.forsake(*station_); }

void ExecutorHandle::set_role(Role role) {
  station_->role = role;
  if (role == Role::kNone) core_.attempts.recall_all(*station_);
}

void ExecutorHandle::started(std::uint32_t slot) { core_.reports.started(*station_, slot); }

void ExecutorHandle::output(std::uint32_t slot, std::string_view data) {
  core_.reports.output(*station_, slot, data);
}

void ExecutorHandle::progress(std::uint32_t slot, Progress progress) {
  core_.reports.progress(*station_, slot, std::move(progress));
}

void ExecutorHandle::blocked(std::uint32_t slot, bool holds_thread) {
  core_.reports.blocked(*station_, slot, holds_thread);
}

void ExecutorHandle::wants_input(std::uint32_t slot) { core_.reports.wants_input(*station_, slot); }

void ExecutorHandle::runs_on(std::uint32_t slot, std::string host) {
  Job* job = station_->job_in(slot);
  if (job == nullptr) return;
  job->extras().story.host = std::move(host);
  job->recharge();
}

std::optional<RunId> ExecutorHandle::run_in(std::uint32_t slot) {
  return core_.reports.run_in(*station_, slot);
}

void ExecutorHandle::succeeded(std::uint32_t slot, std::string_view value) {
  core_.reports.succeeded(*station_, slot, value);
}

void ExecutorHandle::failed(std::uint32_t slot, Failure failure) {
  core_.reports.failed(*station_, slot, std::move(failure));
}

void ExecutorHandle::interrupted(std::uint32_t slot, std::string_view cause) {
  core_.reports.interrupted(*station_, slot, cause);
}

void ExecutorHandle::host_lost(std::uint32_t slot, Failure failure) {
  core_.reports.host_lost(*station_, slot, std::move(failure));
}

void ExecutorHandle::lost(const Loss& loss) { core_.reports.lost(*station_, loss); }

bool ExecutorHandle::claim(JobView job) { return core_.dispatch.send_now(job_of(job), *station_); }

std::optional<JobView> ExecutorHandle::job_in(std::uint32_t slot) const {
  return view_of(station_->job_in(slot));
}

std::optional<std::uint32_t> ExecutorHandle::slot_of(Serial job) const {
  const Job* found = core_.parts.table.find(job);
  if (found == nullptr || station_->job_in(found->slot) != found) return std::nullopt;
  return found->slot;
}

bool ExecutorHandle::in_use(std::uint32_t slot) const { return station_->in_use(slot); }
std::size_t ExecutorHandle::job_count() const { return station_->job_count(); }
std::size_t ExecutorHandle::slots_in_use() const { return station_->slots_in_use(); }
void ExecutorHandle::forget_slots() { station_->forget_slots(); }

}  // namespace jobmill::engine
