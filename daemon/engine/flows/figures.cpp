#include "flows/figures.hpp"

#include <algorithm>

namespace jobmill::engine {
namespace {

// Since when the oldest queued job of each lane has waited.
std::map<const Lane*, WallTime> oldest_queued(Core& core) {
  std::map<const Lane*, WallTime> oldest;
  const auto note = [&oldest](const Job& job) {
    const WallTime since = job.rare ? std::max(job.created, job.rare->ready_at) : job.created;
    WallTime& least = oldest.try_emplace(job.lane, since).first->second;
    least = std::min(least, since);
  };
  core.parts.stations.for_each_sent_job([&](Job& job) {
    core.attempts.refresh(job);
    if (job.state == State::kQueued) note(job);
  });
  for (Lane& lane : core.parts.lanes.all()) {
    for (JobQueue* queue : lane.queues()) queue->for_each_oldest(note);
  }
  return oldest;
}

const Station* serving_station(const Lane& lane) {
  if (lane.group == nullptr) return nullptr;
  const auto found = std::ranges::find(lane.group->stations, Role::kServing, &Station::role);
  return found != lane.group->stations.end() ? *found : nullptr;
}

// For a lane that has no job ready to be sent.
Holdup holdup_of_the_rest(const Lane& lane) {
  if (!lane.suspects.empty()) return Holdup::kQuarantine;
  for (const auto& [key, line] : lane.lines.all()) {
    if (line.waiting.empty()) continue;
    if (line.waiting.front().writes_to_store() && lane.user.store_is_behind) {
      return Holdup::kStorage;
    }
    return line.has_suspects && !line.is_short ? Holdup::kQuarantine : Holdup::kResource;
  }
  if (!lane.unmeetable.empty()) return Holdup::kResource;
  return lane.held_by_key > 0 ? Holdup::kKey : Holdup::kNone;
}

Holdup holdup_of(const Core& core, Lane& lane) {
  const Turns& turns = core.parts.turns;
  if (lane.counts[State::kQueued] == 0) return Holdup::kNone;
  if (turns.is_paused(lane.task)) return Holdup::kPaused;
  if (core.dispatch.holds_for_restart(lane)) return Holdup::kRestart;
  if (core.parts.is_shutting_down) return Holdup::kStopping;
  if (lane.queued + lane.sent == 0) return Holdup::kStorage;  // their outcomes wait for it
  const Station* station = serving_station(lane);
  if (station == nullptr) return Holdup::kNoExecutor;
  const Holdup limit = turns.holdup(lane, *station, core.parts.time.now);
  if (limit != Holdup::kNone) return limit;
  if (lane.held > 0) return Holdup::kClient;
  if (!lane.deferred.empty()) return Holdup::kShare;
  const Job* first = lane.first();
  if (first == nullptr) return holdup_of_the_rest(lane);
  if (!first->writes_to_store()) return Holdup::kNone;
  if (lane.user.store_is_behind || first->queue == &lane.fetching) return Holdup::kStorage;
  return first->queue == &lane.unfetched ? Holdup::kShare : Holdup::kNone;
}

}  // namespace

std::vector<LaneFigures> gather_figures(Core& core) {
  const Times& time = core.parts.time;
  const auto oldest = oldest_queued(core);
  std::vector<LaneFigures> all;
  for (Lane& lane : core.parts.lanes.all()) {
    const auto since = oldest.find(&lane);
    all.push_back({.task = &lane.task,
                   .user = lane.user.id,
                   .route = lane.route,
                   .counts = lane.counts,
                   .bytes = lane.account.held().memory,
                   .in_backoff = lane.in_backoff,
                   .failed_attempts = lane.failed_attempts,
                   .recent = lane.meter.read(time.now),
                   .total_latency = lane.meter.total_latency(),
                   .oldest_wait = since != oldest.end() ? time.wall - since->second : Duration(),
                   .last_error = lane.last_error,
                   .holdup = holdup_of(core, lane)});
  }
  return all;
}

// Guests count with the local jobs of the same uid.
std::vector<UserFigures> gather_users(Parts& parts) {
  std::map<UserId, UserFigures> by_id;
  parts.lanes.for_each_user([&](const User& user) {
    UserFigures& figures = by_id[user.id];
    figures.user = user.id;
    figures.held = figures.held + user.account.held();
  });
  for (const Lane* lane : parts.lanes.full()) by_id[lane->user.id].parked += lane->parked_count;
  std::vector<UserFigures> all;
  all.reserve(by_id.size());
  for (const auto& [id, figures] : by_id) all.push_back(figures);
  return all;
}

KeyListing gather_keys(Parts& parts, const Filter& filter, std::size_t most) {
  constexpr std::size_t kMostSeenInLane = 10'000;
  KeyListing listing;
  for (const Lane& lane : parts.lanes.all()) {
    if (is_guest(lane.route) || (filter.user && *filter.user != lane.user.id)) continue;
    if (filter.task && *filter.task != lane.task.name) continue;
    listing.count += lane.keys.size();
    listing.is_sample |= lane.keys.size() > kMostSeenInLane;
    std::size_t seen = 0;
    for (const Key* key : lane.keys) {
      if (++seen > kMostSeenInLane) break;
      if (key->jobs == 0) continue;
      listing.keys.push_back(
          {&lane.task, lane.user.id, key->name, key->jobs, !key->waiting.empty()});
    }
    const std::size_t kept = std::min(most, listing.keys.size());
    std::ranges::partial_sort(listing.keys,
                              listing.keys.begin() + static_cast<std::ptrdiff_t>(kept),
                              std::greater(), &KeyFigures::jobs);
    listing.keys.resize(kept);
  }
  return listing;
}

GuestLoad load_of_guests(const Parts& parts, const Task& task) {
  GuestLoad load{.is_open = task.is_served && !parts.turns.is_paused(task) && !parts.awaits_restart,
                 .next_start = task.next_start};
  for (const auto& [key, lane] : task.lanes) {
    if (is_guest(lane->route)) load.sent += lane->sent;
  }
  return load;
}

}  // namespace jobmill::engine
