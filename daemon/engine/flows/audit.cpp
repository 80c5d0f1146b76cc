#include "flows/audit.hpp"

#include <algorithm>
#include <set>

namespace jobmill::engine {
namespace {

struct LaneTally {
  StateCounts counts;
  std::size_t jobs = 0;
  std::size_t parked = 0;
  std::size_t queued = 0;
  std::size_t kept_back = 0;
  std::size_t held_by_key = 0;
  std::size_t sent = 0;
  std::size_t beyond_credit = 0;
  std::size_t granted = 0;
  std::size_t in_backoff = 0;
};

struct TaskTally {
  std::size_t sent = 0;
  std::size_t unstarted = 0;
};

struct KeyTally {
  std::size_t parked = 0;
  std::size_t jobs = 0;
  std::size_t ready = 0;
  std::size_t sent = 0;
  std::size_t unstarted = 0;
};

struct UserTally {
  std::size_t jobs = 0;
  std::size_t consumers = 0;
  std::size_t blocked_workers = 0;
};

struct Tally {
  std::map<const Lane*, LaneTally> lanes;
  std::map<const Task*, TaskTally> tasks;
  std::map<const User*, UserTally> users;
  std::map<const Key*, KeyTally> keys;
  std::map<const Family*, std::size_t> children;
  std::map<const Family*, std::int64_t> descendants;
  std::set<const Charge*> charges;  // of jobs, and of all that they refer to
  std::vector<const Share*> shares;
  std::size_t sent_here = 0;
  std::size_t timers = 0;
};

void add_attempt(const Parts& parts, const Job& job, Tally& tally) {
  const Station& station = parts.stations.station_of(job);
  invariant(station.job_in(job.slot) == &job, "a job that is sent is in its slot");
  invariant(needs_share(job) == (parts.stations.attempt_of(job).share != nullptr),
            "a job that is sent has its share");
  ++tally.lanes[job.lane].sent;
  if (parts.stations.attempt_of(job).is_beyond_credit) ++tally.lanes[job.lane].beyond_credit;
  if (parts.stations.attempt_of(job).blocks_thread) ++tally.users[&job.lane->user].blocked_workers;
  if (station.abilities.applies_limits) return;
  ++tally.sent_here;
  TaskTally& task = tally.tasks[&job.lane->task];
  ++task.sent;
  if (job.state != State::kRunning) ++task.unstarted;
}

void add_links(const Links& links, Tally& tally) {
  std::size_t unfinished = 0;
  for (const Edge& edge : links.prerequisites) {
    invariant(edge.is_linked() != is_finished(edge.state), "a job will hear of each prerequisite");
    if (!is_finished(edge.state)) ++unfinished;
    if (edge.value) tally.charges.insert(&edge.value->charge);
  }
  invariant(unfinished == links.unfinished, "a job knows how many prerequisites it waits for");
}

void add_queued(const Job& job, LaneTally& found) {
  Lane& lane = *job.lane;
  invariant(job.state == State::kQueued, "a job in a queue shows as queued");
  invariant(lane.group == nullptr || lane.is_listed_as_busy, "a group knows its busy lanes");
  ++found.queued;
  const std::vector<JobQueue*> queues = lane.queues();
  if (job.key() != nullptr && job.queue == &job.key()->waiting) {
    ++found.held_by_key;
  } else if (!std::ranges::contains(queues, job.queue)) {
    ++found.kept_back;
  }
  const std::array ready{&lane.attached, &lane.whole,   &lane.unfetched,
                         &lane.fetching, &lane.fetched, &lane.suspects};
  const bool is_granted = lane.lines.grants().contains(job.serial);
  invariant(is_granted == (needs_share(job) && std::ranges::contains(ready, job.queue)),
            "a job with needs has its share exactly while it is ready to be sent");
  if (is_granted) ++found.granted;
  const bool is_ahead = job.queue == &lane.fetching || job.queue == &lane.fetched;
  if (job.is_durable() && job.queue != &lane.suspects) {
    invariant((job.cargo() != nullptr) == is_ahead, "only the jobs that are next have cargo");
  }
}

void add_to_key(const Job& job, KeyTally& found) {
  const Key& key = *job.key();
  const bool has_room = job.phase != Phase::kParked;
  invariant(key.order.contains(job.serial) == (has_room && key.policy().is_ordered),
            "an ordered key knows its jobs");
  ++(has_room ? found.jobs : found.parked);
  if (job.phase == Phase::kQueued && !job.lane->keeps_back(job)) ++found.ready;
  if (job.phase == Phase::kSent) ++found.sent;
  if (job.phase == Phase::kSent && job.state != State::kRunning) ++found.unstarted;
}

void compare(const Key& key, const KeyTally& found) {
  invariant(key.parked == found.parked && key.jobs == found.jobs, "a key counts its jobs");
  invariant(key.ready == found.ready, "a key counts the jobs that it has let through");
  invariant(key.sent == found.sent && key.unstarted == found.unstarted,
            "a key counts its sent jobs");
  invariant(key.order.size() <= found.jobs, "an ordered key forgets the jobs that have ended");
  invariant(key.turn == 0 || key.order.contains(key.turn), "a key's turn ends with its job");
}

void add_child(const Job& job, Tally& tally) {
  invariant(job.family()->unfinished.contains(job.serial), "a family knows its children");
  ++tally.children[job.family()];
  for (const Family* each = job.family(); each != nullptr; each = each->above.get()) {
    ++tally.descendants[each];
  }
}

void compare(const Family& family, Tally& tally) {
  invariant(family.unfinished.size() == tally.children[&family], "a family forgets those that end");
  invariant(family.counts.tree.unfinished() == tally.descendants[&family],
            "a family counts its tree");
  tally.charges.insert(&family.charge);
}

void add_job(const Parts& parts, const Job& job, Tally& tally) {
  invariant(job.charge.amount() == job.footprint(), "a job is charged for what it holds");
  tally.charges.insert({&job.charge, &job.options.kept().charge});
  LaneTally& lane = tally.lanes[job.lane];
  UserTally& user = tally.users[&job.lane->user];
  if (job.phase == Phase::kParked) {
    ++lane.parked;
  } else {
    invariant(job.charge.account() == &job.lane->account, "a job with room counts in its lane");
    ++lane.jobs;
    ++user.jobs;
    if (Phases::is_consumer(job)) ++user.consumers;
  }
  if (job.key() != nullptr) add_to_key(job, tally.keys[job.key()]);
  if (job.is_accepted()) ++lane.counts[job.state];
  if (job.phase == Phase::kQueued) add_queued(job, lane);
  if (job.phase == Phase::kSent) add_attempt(parts, job, tally);
  if (job.phase == Phase::kQueued && job.can_expire()) {
    invariant(job.rare && job.rare->alarm == Alarm::kExpiry, "a queued job awaits its expiry");
  }
  if (job.brood() != nullptr) tally.charges.insert(&job.brood()->charge());
  if (job.family() != nullptr && job.phase != Phase::kParked) add_child(job, tally);
  invariant(job.verdict() == nullptr || job.phase == Phase::kSent, "a verdict ends with its run");
  if (Timers::is_set(job)) ++tally.timers;
  if (job.rare && job.rare->alarm == Alarm::kBackoff) ++lane.in_backoff;
  if (const Extras* extras = job.find_extras()) add_links(extras->links, tally);
}

void compare(const Lane& lane, Tally& tally) {
  const LaneTally& found = tally.lanes[&lane];
  for (const State state : {State::kWaiting, State::kQueued, State::kRunning}) {
    invariant(lane.counts[state] == found.counts[state], "a lane counts its jobs by state");
  }
  invariant(lane.jobs == found.jobs, "a lane counts its jobs with room");
  invariant(lane.parked_count == found.parked, "a lane counts its parked jobs");
  invariant(found.parked == 0 || lane.is_listed_as_full, "the lanes with parked jobs are known");
  invariant(lane.queued == found.queued, "a lane counts its queued jobs");
  invariant(lane.held == found.kept_back, "a lane counts its held jobs");
  invariant(lane.held_by_key == found.held_by_key, "a lane counts the jobs that keys hold");
  for (const Key* key : lane.keys) compare(*key, tally.keys[key]);
  invariant(lane.sent == found.sent, "a lane counts its sent jobs");
  Presence in_all;
  for (const Presence& presence : lane.presences) {
    in_all.jobs += presence.jobs;
    in_all.beyond_credit += presence.beyond_credit;
  }
  invariant(in_all.jobs == found.sent, "a lane counts its jobs in each executor");
  invariant(in_all.beyond_credit == found.beyond_credit, "a lane counts its jobs beyond credit");
  invariant(lane.in_backoff == found.in_backoff, "a lane counts its jobs in backoff");
  const TaskTally& task = tally.tasks[&lane.task];
  invariant(lane.task.sent == task.sent, "a task counts its sent and stuck jobs");
  invariant(lane.task.unstarted == task.unstarted, "a task counts its unstarted jobs");
  const UserTally& user = tally.users[&lane.user];
  invariant(lane.user.jobs == user.jobs, "a user counts its jobs");
  invariant(lane.user.consumers == user.consumers, "a user counts its consumers");
  invariant(lane.user.blocked_workers == user.blocked_workers, "a user counts its blocked workers");
}

void add_grants(const Lane& lane, Tally& tally) {
  std::map<const Line*, std::size_t> granted;
  for (const auto& [serial, grant] : lane.lines.grants()) {
    ++granted[grant.line];
    tally.shares.push_back(grant.share.get());
  }
  invariant(lane.lines.grants().size() == tally.lanes[&lane].granted, "a grant has a queued job");
  invariant(lane.lines.all().empty() || lane.lines.is_listed, "the lanes with lines are known");
  for (const auto& [key, line] : lane.lines.all()) {
    invariant(line.granted == granted[&line], "a line counts its grants");
  }
}

void add_shares(Station& station, Tally& tally) {
  for (std::uint32_t slot = 0; slot < station.slot_count(); ++slot) {
    const Attempt& attempt = station[slot];
    if (!attempt.share) continue;
    invariant(attempt.in_use, "a free slot holds no share");
    invariant(attempt.job != nullptr || attempt.stuck != 0, "only what may run holds a share");
    tally.shares.push_back(attempt.share.get());
  }
}

void audit_resources(Parts& parts, Tally& tally) {
  for (const Lane& lane : parts.lanes.all()) add_grants(lane, tally);
  for (Station* station : parts.stations.with_holes()) {
    if (station != nullptr) add_shares(*station, tally);
  }
  std::map<const Resource*, Units> in_use;
  std::set<std::pair<const Resource*, std::string>> items;
  for (const Share* share : tally.shares) {
    for (const Share::Part& part : share->parts()) {
      in_use[part.resource] += part.amount;
      for (const std::string& item : part.items) {
        invariant(items.emplace(part.resource, item).second, "an item is in one share");
      }
    }
  }
  for (const auto& [name, resource] : parts.resources.all()) {
    invariant(resource.in_use() == in_use[&resource], "a resource counts what its shares hold");
  }
}

}  // namespace

void audit_books(Parts& parts) {
  Tally tally;
  for (Job* job = parts.table.next_above(0); job != nullptr; job = parts.table.after(*job)) {
    add_job(parts, *job, tally);
  }
  for (const auto& [serial, stuck] : parts.stations.stuck()) {
    ++tally.tasks[stuck.task].sent;
    ++tally.keys[stuck.key.get()].sent;
  }
  for (const auto& [time, rest] : parts.keys.rests()) tally.charges.insert(&rest.charge);
  for (const auto& [user, items] : parts.agenda.items()) {
    for (const Tidings& tidings : items.tidings) {
      if (tidings.value) tally.charges.insert(&tidings.value->charge);
    }
  }

  for (const auto& [parent, family] : parts.families.all()) compare(*family, tally);
  Amount charged;
  for (const Charge* charge : tally.charges) charged = charged + charge->amount();
  invariant(charged == parts.ledger.held() + parts.ledger.parked().held(),
            "the ledger has each thing that is held once, and nothing else");
  for (const Lane& lane : parts.lanes.all()) compare(lane, tally);
  audit_resources(parts, tally);
  invariant(parts.phases.sent_here() == tally.sent_here, "the jobs sent here are counted");
  invariant(parts.timers.size() == tally.timers, "each timer belongs to a job");
}

}  // namespace jobmill::engine
