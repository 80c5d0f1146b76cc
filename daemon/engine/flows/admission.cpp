#include "flows/admission.hpp"

#include <fmt/format.h>

#include <boost/smart_ptr/make_shared.hpp>

#include "base/text.hpp"

namespace jobmill::engine {

JobPointer Admission::make(Lane& lane, const Job::Texts& texts, const Options& options) {
  const bool shares_options = lane.last_options && *lane.last_options == options;
  if (!shares_options) lane.last_options = boost::make_shared<const Options>(options);
  JobPointer job = Job::create(texts, options.bytes() + (shares_options ? 0 : sizeof options));
  job->lane = &lane;
  job->options = lane.last_options;
  job->created = parts_.time.wall;
  return job;
}

Job& Admission::add_new(JobPointer job) {
  job->serial = next_serial_++;
  return parts_.table.add(std::move(job));
}

bool Admission::has_room_at_once(Job& job) { return job.lane->parked.empty() && has_room(job); }

bool Admission::has_room(Job& job) {
  const Account& lane = job.lane->account;
  const std::size_t bytes = job.charge.bytes();
  // After max_bytes was lowered, a job that no longer fits at all goes into an empty lane.
  const bool is_outgrown = lane.charges() == 0 && !parts_.ledger.could_ever_hold(bytes);
  const bool fits =
      is_outgrown || (parts_.ledger.has_room(lane, bytes) && callbacks_have_room(job));
  return fits && !parts_.dependencies.has_parked_prerequisite(job);
}

// Callbacks never wait for room, so their parent does.
bool Admission::callbacks_have_room(const Job& job) {
  if (!job.options->has_callbacks()) return true;
  for (const auto& callback : job.options->callbacks) {
    if (!callback) continue;
    Task& task = parts_.lanes.task(callback->task);
    const Lane& lane = parts_.lanes.lane(job.lane->user.id, task, route_of(callback->options));
    const bool is_empty = lane.account.charges() == 0;
    if (!is_empty && !parts_.ledger.has_room(lane.account, job.charge.bytes())) return false;
  }
  return true;
}

Error Admission::queue_full(const Lane& lane) const {
  const bool by_count = lane.account.charges() >= parts_.ledger.limits().capacity;
  return {Reason::kQueueFull,
          fmt::format("the queue for {} is full; wait for room, or raise queue.{}",
                      quoted_name(lane.task.name), by_count ? "capacity" : "max_bytes")};
}

void Admission::park(Job& job, std::optional<Duration> timeout) {
  // So parked jobs are in order of age, and none stands in front of its own prerequisite.
  invariant(job.priority == 0, "a job gets its priority only with its room");
  job.charge.move_to(job.requester != nullptr ? job.requester->parked : parts_.ledger.parked());
  parts_.phases.transition(job, Phase::kParked, &job.lane->parked);
  if (timeout) parts_.timers.set(job, Alarm::kAdmitTimeout, parts_.time.now + *timeout);
}

void Admission::admit(Job& job, Change::Type type) {
  parts_.phases.transition(job, Phase::kStoring);
  job.charge.move_to(job.lane->account);
  job.priority = job.options->priority.value_or(0);
  if (type != Change::Type::kReopen) {
    job.created = parts_.time.wall;
    if (const auto due = due_time(*job.options, job.created)) job.details().history.due = due;
  }
  if (job.is_durable()) parts_.journal.add_entry(job, type);
}

Job& Admission::spawn(UserId user, const Blueprint& blueprint, std::string_view args,
                      History origin) {
  Task& task = parts_.lanes.task(blueprint.task);
  Options options = blueprint.options;
  options.fill_from(task.policy.defaults);
  Lane& lane = parts_.lanes.lane(user, task, route_of(options));
  JobPointer made = make(lane, {blueprint.request_id, {}, args}, options);
  made->tenure = Tenure::kDurable;
  made->details().history = std::move(origin);
  Job& job = add_new(std::move(made));
  admit(job, Change::Type::kSpawn);
  return job;
}

std::optional<WallTime> Admission::due_time(const Options& options, WallTime created) {
  if (!options.delay) return options.at;
  return created + std::chrono::ceil<WallTime::duration>(*options.delay);
}

}  // namespace jobmill::engine
