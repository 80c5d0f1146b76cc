#include "engine/engine.hpp"

#include "flows/audit.hpp"
#include "flows/core.hpp"
#include "flows/figures.hpp"

namespace jobmill::engine {

Engine::Engine(Observer& observer, Serial first_serial)
    : core_(std::make_unique<Core>(observer, first_serial)) {}

Engine::~Engine() = default;

// ---- Time

void Engine::set_time(Instant now, WallTime wall) { core_->parts.time = {now, wall}; }
Instant Engine::now() const { return core_->parts.time.now; }
WallTime Engine::wall() const { return core_->parts.time.wall; }
void Engine::settle() { core_->settle(); }
bool Engine::has_work_left() const { return core_->has_work_left(); }
Instant Engine::next_deadline() const { return core_->next_deadline(); }
WallTime Engine::next_date() const { return core_->parts.timers.next_date(); }

// ---- Set-up

void Engine::set_limits(const Limits& limits) {
  core_->parts.limits = limits;
  core_->parts.ledger.set_limits(limits.queue, limits.own_user);
  core_->parts.journal.set_limits(limits);
  core_->parts.lanes.set_pages(limits.pages);
}

void Engine::set_policies(std::function<TaskPolicy(std::string_view)> policy_of) {
  core_->control.set_policies(std::move(policy_of));
}

void Engine::set_resources(Supplies supplies) { core_->granting.set_supplies(std::move(supplies)); }

void Engine::assign_tasks(const std::map<std::string, Assignment>& assignments) {
  Lanes& lanes = core_->parts.lanes;
  lanes.for_each_task([](Task& task) { Lanes::assign(task, nullptr, 0); });
  for (const auto& [name, place] : assignments) {
    Lanes::assign(lanes.task(name), place.group.group_, place.entry);
  }
}

void Engine::assign_remote_jobs(GroupHandle group) {
  core_->parts.lanes.assign_remote(*group.group_);
}

void Engine::fail_orphans() { core_->control.fail_orphans(); }
GroupHandle Engine::add_group() { return GroupHandle(core_->parts.lanes.add_group()); }

ExecutorHandle Engine::add_executor(Executor& executor, const Abilities& abilities,
                                    GroupHandle group) {
  return {*core_, executor, abilities, group};
}

ClientHandle Engine::add_client(Client& client) { return {*core_, client}; }

// ---- The ways in

JobView Engine::submit(const Authority& authority, ClientHandle& client, Submission& submission) {
  return core_->intake.submit(authority, *client.requester_, submission);
}

JobView Engine::reopen(const Authority& authority, StoredJob stored) {
  return core_->intake.reopen(authority, std::move(stored));
}

void Engine::check_schedule(const Authority& authority, const Blueprint& job) {
  core_->intake.check_schedule(authority, job);
}

std::optional<JobView> Engine::run_schedule(const Authority& authority, UserId user,
                                            const std::string& schedule, const Blueprint& job) {
  return view_of(core_->intake.run_schedule(authority, user, schedule, job));
}

void Engine::check_accepting(bool durable) const { core_->intake.check_accepting(durable); }

void Engine::recover(const StoredJob& stored, bool daemon_died) {
  core_->intake.recover(stored, daemon_died);
}

void Engine::recover(const TaskMark& mark) { core_->control.restore(mark); }
void Engine::recover(const KeyMark& mark) { core_->control.restore(mark); }

// ---- Commands

void Engine::cancel(JobView job) { core_->control.cancel(job_of(job)); }
void Engine::cancel_descendants(Serial finished_job) {
  core_->parts.families.cancel_tree(finished_job);
}
void Engine::cancel_if_unstarted(JobView job) { core_->control.cancel_if_unstarted(job_of(job)); }

Amended Engine::amend(const Authority& authority, JobView job, const Amendment& amendment) {
  return core_->amending.amend(authority, job_of(job), amendment);
}

std::optional<Amended> Engine::put_off(JobView job, std::string_view args, Duration debounce) {
  return core_->amending.put_off(job_of(job), args, debounce);
}

void Engine::give_input(JobView job, Input input) {
  core_->attempts.give_input(job_of(job), std::move(input));
}

void Engine::observe(JobView job) {
  job_of(job).is_observed = true;
  if (job_of(job).phase == Phase::kFinishing) core_->parts.journal.hurry();
}

void Engine::refresh(JobView job) { core_->attempts.refresh(job_of(job)); }

void Engine::set_watched(std::optional<UserId> user, bool is_watched) {
  core_->parts.phases.set_watched(user, is_watched);
  core_->parts.journal.hurry();
}

void Engine::set_paused(std::optional<std::string_view> task, bool paused) {
  core_->control.set_paused(task ? &core_->parts.lanes.task(*task) : nullptr, paused);
}

void Engine::set_awaits_restart(bool awaits) { core_->dispatch.set_awaits_restart(awaits); }
void Engine::begin_shutdown() { core_->control.begin_shutdown(); }
void Engine::close_intake() { core_->parts.stores_in_shutdown = false; }
void Engine::stop_running_jobs() { core_->control.stop_running_jobs(); }

void Engine::shrink() {
  core_->parts.table.shrink();
  for (Lane& lane : core_->parts.lanes.all()) lane.keys.rehash(0);
}

// ---- The store

bool Engine::has_changes() const { return core_->parts.journal.has_changes(now()); }
Batch Engine::take_batch() { return core_->commits.take_batch(); }
void Engine::batch_committed(const Batch& batch) { core_->commits.committed(batch); }

void Engine::batch_failed(Batch batch, const std::string& cause) {
  core_->commits.failed(std::move(batch), cause);
}

void Engine::mark_schedule(ScheduleMark mark) { core_->parts.journal.add(std::move(mark)); }
void Engine::mark_token(TokenMark mark) { core_->parts.journal.add(std::move(mark)); }
std::vector<Fetch> Engine::take_fetches() { return core_->fetching.take_wanted(); }
void Engine::fetched(Fetch fetch) { core_->fetching.fetched(std::move(fetch)); }
MarkCounts Engine::marks(std::optional<UserId> owner) const {
  return core_->parts.journal.marks(owner);
}
std::uint64_t Engine::last_cascade() const { return core_->parts.dependencies.last_cascade(); }

bool Engine::is_cascading(UserId user, std::uint64_t up_to) const {
  return core_->parts.dependencies.is_cascading(user, up_to);
}

// ---- Views of jobs

std::optional<JobView> Engine::find(Serial serial) const {
  return view_of(core_->parts.table.find(serial));
}

std::optional<JobView> Engine::find(UserId user, std::string_view request_id) const {
  return view_of(core_->parts.table.find(user, request_id));
}

std::optional<JobView> Engine::find_by_key(UserId user, std::string_view task,
                                           std::string_view unique_key) const {
  return view_of(core_->parts.table.find_by_key(user, task, unique_key));
}

std::optional<Run> Engine::find(RunId run) {
  Job* job = core_->parts.table.find(run.job);
  if (job == nullptr || job->phase != Phase::kSent) return std::nullopt;
  if (core_->parts.stations.attempt_of(*job).run_number != run.number) return std::nullopt;
  return Run(*core_, *job);
}

bool Engine::has_unfinished_descendants(Serial job) const {
  return core_->parts.families.has_unfinished_descendants(job);
}

std::optional<JobView> Engine::next_below(Serial serial) const {
  return view_of(core_->parts.table.next_below(serial));
}

std::optional<JobView> Engine::before(JobView job) const {
  return view_of(core_->parts.table.before(job_of(job)));
}

Error Engine::lack_of_room(JobView parked) const {
  return core_->admission.lack_of_room(job_of(parked));
}

bool Engine::is_reserved(UserId user, std::string_view request_id) const {
  return core_->parts.table.is_reserved(user, request_id);
}

bool Engine::chain_is_running(UserId user, const std::string& schedule) const {
  return core_->parts.table.chain_is_running(user, schedule);
}

// ---- Views of the whole

const TaskInfo& Engine::task(std::string_view name) const { return core_->parts.lanes.task(name); }

const TaskInfo* Engine::find_task(std::string_view name) const {
  return core_->parts.lanes.find_task(name);
}

bool Engine::has_had_jobs_of(std::string_view task) const {
  const Task* known = core_->parts.lanes.find_task(task);
  return known != nullptr && !known->lanes.empty();
}

bool Engine::is_paused(std::string_view task) const {
  return core_->parts.turns.is_paused(core_->parts.lanes.task(task));
}

GuestLoad Engine::guest_load(std::string_view task) const {
  return load_of_guests(core_->parts, core_->parts.lanes.task(task));
}

const Limits& Engine::limits() const { return core_->parts.limits; }
const Supplies& Engine::supplies() const { return core_->parts.resources.supplies(); }

std::vector<ResourceFigures> Engine::resource_figures() const {
  return core_->parts.resources.figures();
}

Amount Engine::share_of(UserId user) const {
  return core_->parts.ledger.share_of(core_->parts.lanes.user(user, Route::kLocal).account);
}

std::vector<UserFigures> Engine::users() const { return gather_users(core_->parts); }
std::vector<LaneFigures> Engine::lane_figures() { return gather_figures(*core_); }
KeyListing Engine::key_figures(const Filter& filter, std::size_t most) {
  return gather_keys(core_->parts, filter, most);
}

std::size_t Engine::memory_held() const {
  Parts& parts = core_->parts;
  return parts.ledger.held().memory + parts.ledger.parked().held().memory + parts.journal.bytes();
}

std::size_t Engine::job_count() const { return core_->parts.table.size(); }
std::size_t Engine::jobs_sent_here() const { return core_->parts.phases.sent_here(); }
Serial Engine::next_serial() const { return core_->admission.next_serial(); }
bool Engine::is_shutting_down() const { return core_->parts.is_shutting_down; }
const std::string& Engine::storage_error() const { return core_->parts.journal.error(); }
void Engine::audit() const { audit_books(core_->parts); }

}  // namespace jobmill::engine
