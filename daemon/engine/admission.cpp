// How a job gets in: from a client, from the store, or from another job.
#include <fmt/core.h>

#include "base/text.hpp"
#include "engine/engine.hpp"

namespace jobmill::engine {
namespace {

// After the daemon has died, this many starts go to disk first, to find out if a job killed it.
constexpr std::size_t kCarefulStarts = 1024;

std::optional<WallTime> due_time(const Options& options, WallTime now) {
  if (!options.delay) return options.at;
  return now + std::chrono::ceil<WallTime::duration>(*options.delay);
}

}  // namespace

Engine::Engine(Observer& observer, Serial first_serial)
    : observer_(observer),
      next_serial_(first_serial),
      jitter_(first_serial),
      careful_starts_left_(kCarefulStarts) {}

JobPointer Engine::make_job(UserId user, Task& task, std::string_view name, const CallTag& call,
                            std::string_view args, const Options& options) {
  JobPointer job = Job::create(name, call, args);
  Lane& lane = queue_.lane(user, task, options.cluster);
  const bool shared = lane.last_options && *lane.last_options == options;
  if (!shared) lane.last_options = boost::make_shared<const Options>(options);
  job->lane = &lane;
  job->options = lane.last_options;
  job->options_bytes = static_cast<std::uint32_t>(options.bytes() + (shared ? 0 : sizeof options));
  job->created = wall_;
  return job;
}

void Engine::check_accepting(bool durable) const {
  if (shutting_down_) {
    throw Error(Reason::kShuttingDown,
                "the daemon is stopping; send the job again once it is back");
  }
  if (durable && !storage_error_.empty()) throw Error(Reason::kStorage, storage_error_);
}

Job& Engine::submit(Submission& submission) {
  check_accepting(submission.durable || submission.options->has_callbacks());
  submission.options->fill_from(submission.task->policy.defaults);
  JobPointer made = make_job(submission.user, *submission.task, submission.request_id,
                             submission.call, submission.args, *submission.options);
  if (!queue_.could_ever_hold(made->bytes())) {
    throw Error(Reason::kTooLarge,
                fmt::format("the job needs {}, more than half of queue.max_bytes ({})",
                            format_size(made->bytes()), format_size(queue_.limits.max_bytes)));
  }
  const Lane& lane = *made->lane;
  const bool fits = lane.parked.empty() && has_room_for(*made);
  if (!fits && submission.admit_timeout == Duration::zero()) throw queue_full(lane);

  made->serial = next_serial_++;
  made->durable = submission.durable;
  made->detaches = submission.detaches;
  made->client = submission.client;
  Job& job = table_.add(std::move(made));
  if (job.client != nullptr) job.client->jobs_.push_back(job);
  link_prerequisites(job, std::move(submission.prerequisites));
  if (fits) {
    admit(job, Change::Type::kAccept);
  } else {
    park(job, submission.admit_timeout);
  }
  return job;
}

Job& Engine::spawn(UserId user, const Blueprint& blueprint, std::string_view args, History origin) {
  Task& task = queue_.task(blueprint.task);
  Options options = blueprint.options;
  options.fill_from(task.policy.defaults);
  JobPointer made = make_job(user, task, blueprint.request_id, {}, args, options);
  made->serial = next_serial_++;
  made->durable = true;
  if (!origin.schedule.empty()) ++chains_[origin.schedule];
  made->details().history = std::move(origin);
  Job& job = table_.add(std::move(made));
  admit(job, Change::Type::kSpawn);
  return job;
}

Job& Engine::restore(StoredJob& stored) {
  const Record& record = stored.record;
  JobPointer made = make_job(record.user, queue_.task(record.task), record.name, {}, record.args,
                             *record.options);
  made->serial = record.serial;
  made->durable = true;
  made->created = record.created;
  made->started = record.started;
  made->attempts = record.attempts;
  made->priority = record.options->priority.value_or(0);
  if (record.history || stored.last_seq > 0) {
    Details& details = made->details();
    if (record.history) details.history = *record.history;
    details.last_seq = stored.last_seq;
    if (!details.history.schedule.empty()) ++chains_[details.history.schedule];
  }
  Job& job = table_.add(std::move(made));
  link_prerequisites(job, std::move(stored.prerequisites));
  return job;
}

void Engine::recover(StoredJob stored, bool daemon_died) {
  Job& job = restore(stored);
  job.recovered = daemon_died;
  job.phase = Phase::kWaiting;
  queue_.charge(job);
  ++job.lane->counts[static_cast<int>(job.state)];
  if (stored.record.state != State::kRunning || job.lane->in_cluster) {
    advance(job);
    return;
  }
  job.start_stored = true;
  if (!daemon_died || ++job.details().history.daemon_deaths < kDeathsToConvict) {
    interrupt(job, "the daemon died while the job was running");
    return;
  }
  fail(job, {Kind::kCrash,
             fmt::format("the daemon died {} times while this job was running", kDeathsToConvict)});
}

Job& Engine::reopen(StoredJob stored) {
  check_accepting(true);
  const Record& record = stored.record;
  const std::string& key = record.options->unique_key;
  const Job* rival = table_.find(record.user, record.request_id());
  if (rival == nullptr && !key.empty()) rival = table_.find_by_key(record.user, record.task, key);
  if (rival != nullptr) {
    throw Error(Reason::kConflict, fmt::format("the unfinished job {} has its id or its unique_key",
                                               quoted_name(rival->request_id())));
  }
  if (record.history && chain_is_running(record.history->schedule)) {
    throw Error(Reason::kConflict, "another run of its schedule has not finished");
  }
  if (record.options->has_callbacks()) {  // those ids may have been used by now
    Options options = *record.options;
    options.drop_callback_ids();
    stored.record.options = boost::make_shared<const Options>(std::move(options));
  }
  Job& job = restore(stored);
  job.reopened = true;
  if (job.rare) {
    History& history = job.rare->history;
    history.failure.reset();
    history.progress.reset();
    history.failures = history.daemon_deaths = 0;
    history.due = std::min(history.due, due_time(*job.options, job.created));
  }
  admit(job, Change::Type::kReopen);
  return job;
}

// Callbacks never wait for room, so their parent does.
bool Engine::has_room_for(const Job& job) {
  for (const auto& callback : job.options->callbacks) {
    if (!callback) continue;
    const Lane& lane =
        queue_.lane(job.lane->user->id, queue_.task(callback->task), callback->options.cluster);
    if (lane.unfinished > 0 && !queue_.has_room(lane, job.bytes())) return false;
  }
  return queue_.has_room(*job.lane, job.bytes());
}

void Engine::park(Job& job, std::optional<Duration> timeout) {
  job.lane->parked.push(job);
  ++parked_count_;
  if (job.client != nullptr) job.client->parked_bytes_ += job.bytes();
  if (timeout) set_timer(job, now_ + *timeout);
}

void Engine::unpark(Job& job) {
  job.lane->parked.remove(job);
  --parked_count_;
  if (job.client != nullptr) job.client->parked_bytes_ -= job.bytes();
  clear_timer(job);
}

void Engine::admit_parked() {
  // One from each lane in a round, so that room under max_bytes is shared.
  for (bool moved = true; moved && parked_count_ > 0;) {
    moved = false;
    // NOLINTNEXTLINE(modernize-loop-convert): a callback's lane may be made on the way
    for (std::size_t index = 0; index < queue_.lanes().size(); ++index) {
      Lane& lane = queue_.lanes()[index];
      if (lane.parked.empty()) continue;
      Job& job = lane.parked.front();
      // After max_bytes was lowered, a job that no longer fits at all goes into an empty lane.
      const bool outgrown = lane.unfinished == 0 && !queue_.could_ever_hold(job.bytes());
      if (!outgrown && !has_room_for(job)) continue;
      moved = true;
      if (job.durable && !storage_error_.empty()) {
        refuse(job, Error(Reason::kStorage, storage_error_));
      } else {
        unpark(job);
        admit(job, Change::Type::kAccept);
      }
    }
  }
}

void Engine::admit(Job& job, Change::Type type) {
  queue_.charge(job);
  // Parked jobs had none, so that none gets in ahead of its prerequisite.
  job.priority = job.options->priority.value_or(0);
  job.phase = Phase::kStoring;
  if (!job.reopened) {
    job.created = wall_;
    if (job.options->delay || job.options->at) {
      job.details().history.due = due_time(*job.options, wall_);
    }
  }
  if (!job.durable) {
    accept(job);
    return;
  }
  Change& change = batch_.changes.emplace_back(type, job.record());
  if (!job.rare) return;
  for (const Prerequisite& prerequisite : job.rare->prerequisites) {
    change.prerequisites.push_back(prerequisite.serial);
  }
}

void Engine::accept(Job& job) {
  job.phase = Phase::kWaiting;
  ++job.lane->counts[static_cast<int>(job.state)];
  const bool unconditional = !job.rare && job.stop == Stop::kNone && !shutting_down_ &&
                             (job.durable || job.lane->plugin != nullptr) && stuck_.empty();
  // Its client hears of it only with its outcome, since any other state would be untrue.
  const bool is_doomed = job.stop == Stop::kCancel || (job.rare && failed_prerequisite(job));
  if (is_doomed) {
    to_advance_.push_back(job.serial);
    return;
  }
  if (unconditional) {
    enqueue(job);
  } else {
    to_advance_.push_back(job.serial);  // it may end at once, and the caller still holds it
    const History* history = job.history();
    const bool waits =
        history != nullptr && (history->due > wall_ || job.rare->unfinished_prerequisites > 0);
    if (!waits) {
      set_state(job, State::kQueued);
    } else if (job.observed || watching) {
      observer_.on_state(job);
    }
  }
  if (job.detaches && job.client != nullptr) {
    job.client->on_detached(job);
    detach(job);
  }
}

void Engine::refuse(Job& job, const Error& error) {
  if (job.phase == Phase::kParked) {
    unpark(job);
  } else {
    queue_.refund(job);
  }
  if (job.client != nullptr) job.client->on_refused(job, error);
  if (job.observed) observer_.on_refused(job, error);
  wake_dependents(job, {State::kCancelled});
  destroy(job);
}

Error Engine::queue_full(const Lane& lane) const {
  const bool by_count = lane.unfinished >= queue_.limits.capacity;
  return {Reason::kQueueFull,
          fmt::format("the queue for {} is full; wait for room, or raise queue.{}",
                      quoted_name(lane.task->name), by_count ? "capacity" : "max_bytes")};
}

}  // namespace jobmill::engine
