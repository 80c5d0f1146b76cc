#include "flows/admission.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace jobmill::engine {

namespace {

// With its options, unless another job has brought those in.
Amount wanted_by(const Job& job) {
  const Charge& options = job.options.kept().charge;
  const bool has_own_options = options.account() != &job.lane->account;
  return job.charge.amount() + (has_own_options ? options.amount() : Amount());
}

bool is_first_of_key(const Job& job) {
  const Key* key = job.key();
  if (key == nullptr || key->jobs > 0) return false;
  return job.phase == Phase::kParked || key->parked == 0;
}

std::string_view limit_behind(Lack lack) {
  if (lack == Lack::kCapacity) return "queue.capacity";
  return lack == Lack::kDisk ? "queue.max_disk" : "queue.max_bytes";
}

}  // namespace

JobPointer Admission::make(Lane& lane, const Job::Draft& draft, const Options& options) const {
  JobPointer job = Job::create(lane, draft, options);
  job->created = parts_.time.wall;
  if (options.lineage && job->family() == nullptr) {
    job->options.kept().family = parts_.families.find_or_add(lane.user, options.lineage->ancestors);
  }
  if (job->args_are_apart && !draft.args.empty()) {
    give_cargo(*job, std::make_shared<const std::string>(draft.args), {});
  }
  return job;
}

Job& Admission::add_new(JobPointer job) {
  job->serial = next_serial_++;
  return parts_.table.add(std::move(job));
}

void Admission::check_size(const Job& job) const {
  const Amount wanted = job.charge.amount() + job.options.kept().charge.amount();
  const auto check = [](std::size_t bytes, std::size_t limit, std::size_t parts, const char* name) {
    if (bytes <= limit / parts) return;
    throw Error(Reason::kTooLarge, fmt::format("the job needs {}, more than {} ({})",
                                               format_size(bytes), name, format_size(limit)));
  };
  const QueueLimits& limits = parts_.ledger.limits();
  check(wanted.memory, limits.max_bytes, 2, "half of queue.max_bytes");
  // On a small volume one commit must have room for it, for its value and for its callbacks.
  check(wanted.disk, limits.max_disk, 8, "an eighth of queue.max_disk");
}

void Admission::check_growth(const Job& job, const Job& changed) const {
  check_size(changed);
  const std::size_t more = changed.args_size - std::min(changed.args_size, job.args_size);
  const bool is_in_memory = !changed.args_are_apart;
  const Amount wanted{is_in_memory ? more : 0, changed.is_durable() ? more : 0};
  const bool is_alone = job.lane->user.jobs == 1;
  const Lack lack = parts_.ledger.lack_in(job.lane->account, wanted);
  if (is_alone || lack == Lack::kNothing) return;
  throw Error(Reason::kQueueFull,
              fmt::format("your share of the queue has no room for longer arguments; try again "
                          "later, or raise {}",
                          limit_behind(lack)));
}

bool Admission::has_room_at_once(Job& job) {
  const JobQueue& parked = job.lane->parked;
  const bool is_next = parked.empty() || (is_first_of_key(job) && !is_first_of_key(parked.front()));
  return is_next && has_room(job);
}

bool Admission::has_room(Job& job) {
  if (shortage_for(job).lack != Lack::kNothing) return false;
  return !parts_.dependencies.has_parked_prerequisite(job);
}

Lack Admission::lack_in(const Lane& lane, Amount wanted, Leeway leeway) const {
  if (lane.jobs >= with_leeway(parts_.ledger.limits().capacity, leeway)) return Lack::kCapacity;
  // What only parked jobs hold, such as values, is never given back unless one of those goes in.
  if (lane.user.jobs == 0) return Lack::kNothing;
  // After a limit was lowered, a job that no longer fits at all goes into an empty lane.
  if (lane.jobs == 0 && !parts_.ledger.fits_a_lane(wanted)) return Lack::kNothing;
  return parts_.ledger.lack_in(lane.account, wanted, leeway);
}

// Callbacks never wait for room, so their parent does.
Admission::Shortage Admission::shortage_for(const Job& job) {
  const Amount wanted = wanted_by(job);
  const Lack own =
      lack_in(*job.lane, wanted, is_first_of_key(job) ? Leeway::kForNewKey : Leeway::kNone);
  if (own != Lack::kNothing || !job.options->has_callbacks()) return {own, job.lane};
  for (const auto& callback : job.options->callbacks) {
    if (!callback) continue;
    Task& task = parts_.lanes.task(callback->task);
    const Lane& lane = parts_.lanes.lane(job.lane->user.id, task, route_of(callback->options));
    if (lane.jobs == 0) continue;
    if (const Lack lack = lack_in(lane, wanted); lack != Lack::kNothing) return {lack, &lane};
  }
  return {};
}

Error Admission::lack_of_room(const Job& job) {
  Lane& lane = *job.lane;
  const auto [lack, full] = shortage_for(lane.parked.empty() ? job : lane.parked.front());
  if (lack == Lack::kNothing) {
    return {Reason::kQueueFull, "a job ahead of it, or one in its 'after', waits for room"};
  }
  std::string cause = fmt::format("it holds {} of your jobs", full->jobs);
  if (lack != Lack::kCapacity) {
    const auto kind = lack == Lack::kDisk ? &Amount::disk : &Amount::memory;
    cause = fmt::format("it has {} of {}, and all your jobs have {} of your share of {}",
                        format_size(full->account.held().*kind),
                        lack == Lack::kDisk ? "disk" : "memory",
                        format_size(lane.user.account.held().*kind),
                        format_size(parts_.ledger.share_of(lane.user.account).*kind));
  }
  return {Reason::kQueueFull,
          fmt::format("the queue for {} is full: {}; wait for room, or raise {}",
                      quoted_name(full->task.name), cause, limit_behind(lack))};
}

void Admission::park(Job& job, std::optional<Duration> timeout) {
  // So parked jobs are in order of age, and none stands in front of its own prerequisite.
  invariant(job.priority == 0, "a job gets its priority only with its room");
  job.charge.move_to(parts_.ledger.parked());
  Charge& options = job.options.kept().charge;
  if (options.account() == nullptr) options.move_to(parts_.ledger.parked());

  Lane& lane = *job.lane;
  parts_.phases.transition(job, Phase::kParked, &lane.parked);
  if (!lane.is_listed_as_full) parts_.lanes.full().push_back(&lane);
  lane.is_listed_as_full = true;
  if (timeout) parts_.timers.set(job, Alarm::kAdmitTimeout, parts_.time.now + *timeout);
  if (job.requester != nullptr) job.requester->client.on_parked(job, lack_of_room(job));
}

void Admission::move_charges(Job& job) {
  Account& account = job.lane->account;
  job.charge.move_to(account);
  Charge& options = job.options.kept().charge;
  if (options.account() != &account) options.move_to(account);
}

void Admission::charge(Job& job) {
  move_charges(job);
  job.priority = job.options->priority.value_or(0);
  if (Key* key = job.key()) {
    if (key->policy().is_ordered) key->order.insert(key->order.end(), job.serial);
  } else {
    job.lane->give_round(job);  // and keeps it, so that it finds its old place after any wait
  }
  if (job.family() != nullptr) Families::add(job);
  if (!job.is_callback()) return;
  job.extras().as_result.resize({.disk = job.charge.amount().disk});
  job.extras().as_result.move_to(job.lane->user.results);
}

void Admission::let_in(Job& job, Change::Type type) {
  parts_.phases.transition(job, Phase::kStoring);
  charge(job);
  if (type == Change::Type::kReopen) return;
  job.created = parts_.time.wall;
  const Options& options = *job.options;
  if (options.has_start_time()) job.details().ready_at = *due_time(options, job.created);
}

void Admission::admit(Job& job, Change::Type type) {
  let_in(job, type);
  if (job.is_durable()) parts_.journal.add_entry(job, type);
}

Job& Admission::spawn(UserId user, const Blueprint& blueprint, std::uint32_t args_apart_size,
                      Story origin) {
  Task& task = parts_.lanes.task(blueprint.task);
  Options options = blueprint.options;
  task.policy.complete(options);
  Job::Draft draft{.name = blueprint.request_id, .args_apart_size = args_apart_size};
  if (args_apart_size == 0) draft.args = blueprint.args;
  JobPointer made = make(parts_.lanes.lane(user, task, route_of(options)), draft, options);
  made->extras().story = std::move(origin);
  made->recharge();
  Job& job = add_new(std::move(made));
  let_in(job, Change::Type::kSpawn);
  return job;
}

Job& Admission::spawn_run(UserId user, const Blueprint& blueprint, const std::string& schedule) {
  Job& job = spawn(user, blueprint, 0, {.schedule = schedule});
  parts_.journal.add_entry(job, Change::Type::kSpawn);
  return job;
}

// The store adds the parent's record to its arguments, so their size is a guess until then.
Job& Admission::spawn_callback(const Record& parent, const Blueprint& blueprint) {
  constexpr std::size_t kForRestOfRecord = 512;
  std::size_t size = blueprint.args.size() + kForRestOfRecord + parent.value.size();
  size += parent.args.size() + parent.args_apart_size;
  Story origin{.parent = parent.request_id()};
  if (parent.history) {
    size += parent.history->bytes();
    origin.schedule = parent.history->schedule;
  }
  Job& job = spawn(parent.user, blueprint, size, std::move(origin));
  Phases::note_consumer(job);
  parts_.journal.add_callback(job, blueprint, parent.serial);
  return job;
}

Job& Admission::spawn_child(const Job& parent, Task& task, const Child& child, Fingerprint print) {
  Lane& lane = parts_.lanes.lane(parent.lane->user.id, task, route_of(*child.options));
  const Tenure tenure = parent.is_durable() ? Tenure::kDurable : Tenure::kAttached;
  JobPointer made = make(lane, {.tenure = tenure, .args = child.args}, *child.options);
  check_size(*made);
  Job& job = add_new(std::move(made));
  // With no call of its own, it only ends with the connection.
  if (!job.is_durable() && parent.requester != nullptr) parent.requester->attach(job);
  let_in(job, Change::Type::kSpawn);
  if (job.is_durable()) parts_.journal.add_entry(job, Change::Type::kSpawn, print);
  return job;
}

std::optional<WallTime> Admission::due_time(const Options& options, WallTime created) {
  const std::optional<Duration> wait = options.delay ? options.delay : options.debounce;
  if (!wait) return options.at;
  return created + std::chrono::ceil<WallTime::duration>(*wait);
}

}  // namespace jobmill::engine
