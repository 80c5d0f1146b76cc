#include "flows/granting.hpp"

#include <algorithm>

#include "parts/holds.hpp"

namespace jobmill::engine {
namespace {

// For each line. Those that its executor does not take are withdrawn, which is work for nothing.
constexpr std::size_t kMostGrantsAtOnce = 32;

// Where memory is short that may take long, and more shares would only lie idle meanwhile.
bool awaits_room_for_cargo(const Lane& lane, const Line& line) {
  const auto last = lane.lines.grants().find(line.last_granted);
  return last != lane.lines.grants().end() && last->second.job->queue == &lane.unfetched;
}

// Where some of the line's resources are scarce, only the turns at those matter.
template <typename Whose>
Turn turn_in(const Line& line, const Whose& whose) {
  std::optional<Turn> earliest_at_scarce;
  Turn latest = 0;
  for (const Resource* resource : line.resources) {
    const Turn turn = resource->turn_of(whose);
    latest = std::max(latest, turn);
    if (resource->is_scarce) earliest_at_scarce = std::min(turn, earliest_at_scarce.value_or(turn));
  }
  return earliest_at_scarce.value_or(latest);
}

}  // namespace

// No job starts with an item that has left its list, or with more than there now is.
void Granting::set_supplies(Supplies supplies) {
  if (supplies == parts_.resources.supplies()) return;
  parts_.resources.set_supplies(std::move(supplies));
  parts_.stations.for_each_sent_job([this](Job& job) {
    if (needs_share(job) && attempts_.recall(job)) waiting_.advance(job);
  });
  for (Lane& lane : parts_.lanes.all()) {
    while (!lane.lines.grants().empty()) {
      const Grant& idle = lane.lines.grants().begin()->second;
      keep_back(parts_, *idle.job, idle.line->waiting);
    }
    while (!lane.unmeetable.empty()) waiting_.enqueue(lane.unmeetable.front());
  }
}

void Granting::begin_round() {
  ++round_;
  steps_left_ = parts_.limits.steps_in_round;
  is_unfinished_ = false;
}

void Granting::review() {
  std::vector<Lane*>& lanes = parts_.lanes.needy();
  if (lanes.empty()) return;
  for (Lane* lane : lanes) {
    withdraw_idle_shares(*lane);
    lane->lines.forget_unused();
    lane->lines.is_listed = !lane->lines.all().empty();
    lane->lines.has_more_to_grant = false;
    for (auto& [key, line] : lane->lines.all()) {
      line.is_short = false;
      bid(line);
    }
  }
  std::erase_if(lanes, [](const Lane* lane) { return !lane->lines.is_listed; });
  for (auto& [name, resource] : parts_.resources.all()) resource.unreserved = resource.available();

  while (!bids_.empty()) {
    std::ranges::pop_heap(bids_, std::greater(), &Bid::rank);
    const Bid first = bids_.back();
    bids_.pop_back();
    // A grant to another line may have used the turn of its user or its lane since it bid.
    const bool is_stale = first.rank != rank_of(*first.line);
    if (is_stale || serve(*first.line)) bid(*first.line);
  }

  for (auto& [name, resource] : parts_.resources.all()) resource.is_scarce = false;
  for (Resource* resource : scarce_) resource->is_scarce = true;
  scarce_.clear();
  shares_returned_ = parts_.resources.shares_returned();
}

// What was sent may have brought a task to its limit, or made room for more grants.
bool Granting::wants_another_round() const {
  const std::vector<Lane*>& lanes = parts_.lanes.needy();
  if (lanes.empty()) return false;
  if (is_unfinished_ || shares_returned_ != parts_.resources.shares_returned()) return true;
  for (const Lane* lane : lanes) {
    for (const auto& [serial, grant] : lane->lines.grants()) {
      if (grant.line->granted > allowance(*grant.line, *grant.job)) return true;
    }
    for (const auto& [key, line] : lane->lines.all()) {
      if (line.waiting.empty() || awaits_room_for_cargo(*lane, line)) continue;
      // One that is short reserves, which it may do only while it could use a share.
      const bool could_use_one = line.granted < allowance(line, line.waiting.front());
      if (could_use_one != line.is_short) return true;
    }
  }
  return false;
}

Granting::Bid::Rank Granting::rank_of(const Line& line) {
  const Job& job = line.waiting.front();
  return {turn_in(line, job.lane->user), -std::int64_t{job.priority}, turn_in(line, *job.lane),
          job.serial};
}

// How many shares the line may have for jobs that are not sent. Without credit it has one, or a
// busy executor would lose its place at each review.
std::size_t Granting::allowance(const Line& line, const Job& job) const {
  const Lane& lane = *job.lane;
  if (lane.group == nullptr) return 0;
  if (job.writes_to_store() && lane.user.store_is_behind) return 0;
  std::size_t most = 0;
  for (const Station* station : lane.group->stations) {
    if (station->role != (line.has_suspects ? Role::kQuarantine : Role::kServing)) continue;
    if (parts_.turns.holdup(lane, *station, parts_.time.now) != Holdup::kNone) continue;
    if (line.has_suspects) {
      if (station->slots_in_use() == 0 && !parts_.blame.must_wait(job)) return 1;
    } else {
      most = std::max(most, station->executor.has_credit() ? kMostGrantsAtOnce : 1);
    }
  }
  if (most == 0) return 0;
  const Task& task = lane.task;
  if (task.policy.interval > Duration::zero()) return 1;
  return std::min(most, task.policy.concurrency - task.sent);
}

void Granting::withdraw_idle_shares(Lane& lane) {
  const std::map<Serial, Grant>& grants = lane.lines.grants();
  // The latest go first. `kept` is the last one that was looked at and stays.
  for (auto kept = grants.end(); kept != grants.begin();) {
    Job& job = *std::prev(kept)->second.job;
    Line& line = *std::prev(kept)->second.line;
    const bool is_outranked = !line.waiting.empty() && line.waiting.front().priority > job.priority;
    if (is_outranked || line.granted > allowance(line, job) || holder_of(parts_, job) != nullptr) {
      keep_back(parts_, job, line.waiting);
    } else {
      --kept;
    }
  }
}

void Granting::bid(Line& line) {
  if (line.waiting.empty()) return;
  bids_.push_back({rank_of(line), &line});
  std::ranges::push_heap(bids_, std::greater(), &Bid::rank);
}

// Deals with the line's first job. Gives whether the next one is to bid.
bool Granting::serve(Line& line) {
  Job& job = line.waiting.front();
  Lane& lane = *job.lane;
  const std::size_t most = allowance(line, job);
  if (most == 0) line.was_held = true;
  if (line.granted >= most || awaits_room_for_cargo(lane, line)) {
    const bool could_use_more = line.granted < most || most == kMostGrantsAtOnce;
    if (could_use_more && line.round_of_last_grant == round_) leave_for_next_round(line);
    return false;
  }

  const bool is_meetable = can_ever_be_met(job.options->needs, parts_.resources.supplies());
  if (JobQueue* holder = is_meetable ? holder_of(parts_, job) : &lane.unmeetable) {
    if (steps_left_ == 0) {
      leave_for_next_round(line);
      return false;
    }
    --steps_left_;
    keep_back(parts_, job, *holder);
    return true;
  }

  if (!take_or_reserve(job.options->needs)) {
    line.is_short = true;
    line.was_held = true;
    return false;
  }
  grant(line);
  return true;
}

// Either way, the jobs behind it get only what it leaves. Gives whether it fits.
bool Granting::take_or_reserve(const Needs& needs) {
  bool fits = true;
  for (const Need& need : needs) {
    Resource& resource = parts_.resources.named(need.name);
    const Units amount = to_units(need.amount);
    if (amount > resource.unreserved) {
      fits = false;
      scarce_.push_back(&resource);
    }
    resource.unreserved -= std::min(amount, resource.unreserved);
  }
  return fits;
}

void Granting::grant(Line& line) {
  Job& job = line.waiting.front();
  Lane& lane = *job.lane;
  lane.lines.add_grant(job, line,
                       std::make_unique<Share>(parts_.resources, job.options->needs, lane));
  line.last_granted = job.serial;
  line.round_of_last_grant = round_;
  if (line.was_held && !line.has_suspects) Turns::note_let_go(job);
  line.was_held = false;
  waiting_.leave_line(job);
}

// The line has had its part of this round's work, and those behind it must not gain by that.
void Granting::leave_for_next_round(Line& line) {
  for (Resource* resource : line.resources) resource->unreserved = 0;
  line.waiting.front().lane->lines.has_more_to_grant = true;
  is_unfinished_ = true;
}

}  // namespace jobmill::engine
