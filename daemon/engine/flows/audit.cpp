#include "flows/audit.hpp"

#include <set>

namespace jobmill::engine {
namespace {

struct LaneTally {
  StateCounts counts;
  std::size_t charges = 0;
  std::size_t bytes = 0;
  std::size_t held = 0;
  std::size_t sent = 0;
};

struct TaskTally {
  std::size_t sent = 0;
  std::size_t unstarted = 0;
};

struct Tally {
  std::map<const Lane*, LaneTally> lanes;
  std::map<const Task*, TaskTally> tasks;
  std::map<const User*, std::size_t> blocked_workers;
  std::set<const std::string*> values;
  std::size_t parked = 0;
  std::size_t sent_here = 0;
  std::size_t timers = 0;
};

void add_attempt(const Parts& parts, const Job& job, Tally& tally) {
  const Station& station = parts.stations.station_of(job);
  invariant(station.job_in(job.slot) == &job, "a job that is sent is in its slot");
  ++tally.lanes[job.lane].sent;
  if (parts.stations.attempt_of(job).blocks_thread) ++tally.blocked_workers[&job.lane->user];
  if (station.abilities.applies_limits) return;
  ++tally.sent_here;
  TaskTally& task = tally.tasks[&job.lane->task];
  ++task.sent;
  if (job.state != State::kRunning) ++task.unstarted;
}

void add_links(const Links& links, Tally& tally) {
  std::size_t unfinished = 0;
  for (const Prerequisite& prerequisite : links.prerequisites) {
    if (!is_finished(prerequisite.state)) ++unfinished;
    if (is_finished(prerequisite.state) && prerequisite.value) {
      tally.values.insert(prerequisite.value.get());
    }
  }
  invariant(unfinished == links.unfinished, "a job knows how many prerequisites it waits for");
}

void add_job(const Parts& parts, const Job& job, Tally& tally) {
  const std::size_t texts = job.name().size() + job.call().id.size() + job.args().size();
  invariant(job.charge.bytes() >= sizeof job + texts, "a job is charged for what it allocates");
  LaneTally& lane = tally.lanes[job.lane];
  if (job.phase == Phase::kParked) {
    ++tally.parked;
  } else {
    ++lane.charges;
    lane.bytes += job.charge.bytes();
  }
  if (job.is_accepted()) ++lane.counts[job.state];
  if (job.phase == Phase::kQueued) {
    invariant(job.state == State::kQueued, "a job in a queue shows as queued");
    if (job.queue != &job.lane->ready && job.queue != &job.lane->suspects) ++lane.held;
  }
  if (job.phase == Phase::kSent) add_attempt(parts, job, tally);
  if (Timers::is_set(job)) ++tally.timers;
  if (job.rare) add_links(job.rare->links, tally);
}

void compare(const Lane& lane, Tally& tally) {
  const LaneTally& found = tally.lanes[&lane];
  for (const State state : {State::kWaiting, State::kQueued, State::kRunning}) {
    invariant(lane.counts[state] == found.counts[state], "a lane counts its jobs by state");
  }
  invariant(lane.account.charges() == found.charges, "a lane is charged for each job with room");
  invariant(lane.account.bytes() == found.bytes, "a lane is charged its jobs' bytes");
  invariant(lane.held == found.held, "a lane counts its held jobs");
  invariant(lane.sent == found.sent, "a lane counts its sent jobs");
  const TaskTally& task = tally.tasks[&lane.task];
  invariant(lane.task.sent == task.sent, "a task counts its sent and stuck jobs");
  invariant(lane.task.unstarted == task.unstarted, "a task counts its unstarted jobs");
  invariant(lane.user.blocked_workers == tally.blocked_workers[&lane.user],
            "a user counts its blocked workers");
}

}  // namespace

void audit_books(Parts& parts) {
  Tally tally;
  for (Job* job = parts.table.next_above(0); job != nullptr; job = parts.table.after(*job)) {
    add_job(parts, *job, tally);
  }
  for (const auto& [serial, task] : parts.stations.stuck()) ++tally.tasks[task].sent;

  std::size_t bytes = 0;
  for (const std::string* value : tally.values) bytes += value->size();
  invariant(parts.ledger.values().bytes() == bytes, "each value that is held is charged once");
  for (const Lane& lane : parts.lanes.all()) {
    compare(lane, tally);
    bytes += lane.account.bytes();
  }
  invariant(parts.ledger.queue().bytes() == bytes, "the queue's bytes are those of its accounts");
  invariant(parts.phases.parked() == tally.parked, "the parked jobs are counted");
  invariant(parts.phases.sent_here() == tally.sent_here, "the jobs sent here are counted");
  invariant(parts.timers.size() == tally.timers, "each timer belongs to a job");
}

}  // namespace jobmill::engine
