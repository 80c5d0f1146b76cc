#include "flows/attempts.hpp"

#include <algorithm>

namespace jobmill::engine {
namespace {

// A command gets TERM, then KILL after kill_grace, and needs a moment more to die of it.
constexpr Duration kForCommandToDie = std::chrono::seconds(5);
constexpr Duration kSoon = std::chrono::milliseconds(1);
constexpr Duration kLeastWhileClockStands = std::chrono::milliseconds(20);

// With its excused time, an attempt gets at most this many times its timeout.
constexpr int kMostTimeouts = 10;
constexpr int kMostLooksInTimeout = 20;

// A start of the daemon takes about this long, so it cannot break a faster rate.
constexpr Duration kShortestStoredInterval = std::chrono::milliseconds(50);

// Nothing while none of the job's code may have run.
std::optional<Instant> start_of_timeout(Station& station, const Job& job) {
  const Attempt& attempt = station[job.slot];
  if (attempt.awaits_go) return std::nullopt;
  if (Controls* controls = station.abilities.controls) return controls->started_at(job.slot);
  if (job.state != State::kRunning) return std::nullopt;
  return attempt.started;
}

// How much longer an attempt may run that is `overdue` by the clock. Zero or less if it must stop.
Duration extension_for(const Station& station, const Job& job, Duration overdue) {
  Controls* controls = station.abilities.controls;
  if (controls == nullptr) return Duration::zero();
  const Duration excused = controls->time_excused(job.slot);
  if (excused <= overdue) return Duration::zero();
  const Duration timeout = std::min(*job.options->timeout, kLongestDuration / kMostTimeouts);
  const Duration until_next_look = std::max(excused - overdue, timeout / kMostLooksInTimeout);
  return std::min(until_next_look, timeout * (kMostTimeouts - 1) - overdue);
}

}  // namespace

Sending Attempts::begin(Job& job, Station& station) {
  invariant(!waiting_.has_expired(job), "no job is sent once it has expired");
  Attempt& attempt = station.occupy(job);
  attempt.run_number = ++last_run_number_;
  if (!job.options->needs.empty()) {
    attempt.share = job.lane->lines.take_share(job);
    invariant(needs_share(job) == (attempt.share != nullptr), "a job is sent only with its share");
  }
  parts_.phases.transition(job, Phase::kSent);
  if (Cargo* cargo = job.cargo()) cargo->tally.move_to(job.lane->user.cargo);
  if (!station.abilities.applies_limits) {
    if (job.is_durable()) {
      attempt.awaits_go = parts_.blame.needs_careful_start(job) || !JobView(job).reruns_freely();
    }
    parts_.blame.note_sent(job);
    if (job.options->timeout || job.can_expire()) set_alarm(job, job.options->timeout);
  }
  bool has_rate = job.lane->task.policy.interval > Duration::zero();
  if (Key* key = job.key()) {
    const KeyPolicy& limits = key->policy();
    if (limits.is_ordered) key->turn = job.serial;
    if (limits.interval > Duration::zero()) {
      has_rate = true;
      key->note_send(limits.interval, parts_.time.now);
      parts_.keys.rest_until_next_start(*key);
    }
  }
  return {.slot = job.slot,
          .announces_start = job.is_durable() || parts_.phases.is_watched(job) || has_rate,
          .awaits_go = attempt.awaits_go,
          .shares = attempt.share ? attempt.share->text() : std::string_view(),
          .run_number = attempt.run_number};
}

void Attempts::note_start(Job& job, Instant time) {
  Station& station = parts_.stations.station_of(job);
  station[job.slot].started = time;
  station.set_beyond_credit(job.slot, false);
  const Duration ago = std::clamp(parts_.time.now - time, Duration::zero(), kLongestDuration);
  const WallTime date =
      std::max(job.created, parts_.time.wall - std::chrono::floor<WallTime::duration>(ago));
  if (job.awaits() == Awaits::kNothing) {
    ++job.attempts;
    job.started = date;
  } else {
    station[job.slot].resumed_from = std::exchange(job.story()->awaits, Awaits::kNothing);
    job.recharge();
  }
  if (!station.abilities.applies_limits) use_rate(job, {time, date});
  if (job.key() != nullptr) use_rate_of_key(job, {time, date});
  parts_.phases.set_state(job, State::kRunning);
}

void Attempts::use_rate(const Job& job, const Times& start) {
  Task& task = job.lane->task;
  task.note_start(task.policy.interval, start.now);
  if (task.policy.interval < kShortestStoredInterval) return;
  task.last_start = start.wall;
  if (!parts_.journal.error().empty()) return;  // or attached jobs would pile these up
  parts_.journal.add(TaskMark{task.name, task.is_paused, task.last_start});
}

void Attempts::use_rate_of_key(const Job& job, const Times& start) {
  Key& key = *job.key();
  const Duration interval = key.policy().interval;
  if (interval == Duration::zero()) return;
  key.note_start(interval, start.now);
  parts_.keys.rest_until_next_start(key);
  if (interval < kShortestStoredInterval || !parts_.journal.error().empty()) return;
  const WallTime next_start = start.wall + std::chrono::ceil<WallTime::duration>(interval);
  parts_.journal.add(
      KeyMark{key.lane.user.id, key.lane.task.name, key.name, start.wall, next_start});
}

void Attempts::refresh(Job& job) {
  if (job.phase != Phase::kSent || job.state == State::kRunning) return;
  Controls* controls = parts_.stations.station_of(job).abilities.controls;
  if (controls == nullptr) return;
  if (const auto time = controls->started_at(job.slot)) note_start(job, *time);
}

void Attempts::journal_start(Job& job) {
  if (job.phase != Phase::kSent || job.state != State::kRunning) return;
  Attempt& attempt = parts_.stations.attempt_of(job);
  if (attempt.start_number != 0) return;
  attempt.start_number = ++last_start_number_;
  parts_.journal.add_update(job, attempt.start_number);
}

// An earlier start that was taken back does not count, since its undoing may be stored next.
void Attempts::release(Job& job, std::uint64_t start_number) {
  if (job.phase != Phase::kSent) return;
  Attempt& attempt = parts_.stations.attempt_of(job);
  if (!attempt.awaits_go || attempt.start_number != start_number) return;
  attempt.awaits_go = false;
  send_orders(job, true);
}

void Attempts::set_held(Job& job, bool is_held) {
  Attempt& attempt = parts_.stations.attempt_of(job);
  if (attempt.is_held == is_held) return;
  if (is_held && recall(job)) {
    waiting_.advance(job);
    return;
  }
  attempt.is_held = is_held;
  const bool was_blocked = attempt.is_blocked();
  end_blocking(job, attempt);
  send_orders(job, was_blocked);
}

void Attempts::note_blocked(Job& job, bool holds_thread) {
  Attempt& attempt = parts_.stations.attempt_of(job);
  if (!attempt.is_held) {
    send_orders(job, true);  // the hold ended while this was on its way
    return;
  }
  end_blocking(job, attempt);
  attempt.blocked_since = parts_.time.now;
  attempt.blocks_thread = holds_thread;
  if (holds_thread) ++job.lane->user.blocked_workers;
}

void Attempts::end_blocking(Job& job, Attempt& attempt) {
  if (!attempt.is_blocked()) return;
  attempt.time_blocked += parts_.time.now - attempt.blocked_since;
  attempt.blocked_since = Instant::max();
  if (attempt.blocks_thread) --job.lane->user.blocked_workers;
  attempt.blocks_thread = false;
}

void Attempts::give_input(Job& job, Input input) {
  job.extras().input.push_back(std::move(input));
  job.recharge();
  if (job.phase == Phase::kSent) pass_input(job);
}

void Attempts::pass_input(Job& job) {
  Station& station = parts_.stations.station_of(job);
  Attempt& attempt = station[job.slot];
  const Extras* extras = job.find_extras();
  if (!attempt.wants_input || extras == nullptr) return;
  if (extras->input.empty() && !extras->input_has_ended) return;
  invariant(station.abilities.controls != nullptr, "an executor that asks for input can take it");
  attempt.wants_input = false;
  if (extras->input.empty()) {  // an earlier run took the end
    station.abilities.controls->send_input(job.slot, {.last = true});
    return;
  }
  const Input& input = job.extras().input.front();
  job.extras().input_has_ended = input.last;
  station.abilities.controls->send_input(job.slot, input);
  parts_.observer.on_input_taken(job, input.receipt);
  job.extras().input.pop_front();
  job.recharge();
}

void Attempts::stop(Job& job, Stop reason) {
  refresh(job);
  Station& station = parts_.stations.station_of(job);
  Attempt& attempt = station[job.slot];
  const bool was_stopping = attempt.stop != Stop::kNone;
  if (reason == Stop::kCancel && !job.is_cancelled) {
    job.is_cancelled = true;
    if (job.is_durable()) parts_.journal.add_update(job);  // it may take a while to end
  }
  if (reason == Stop::kCancel || !was_stopping) attempt.stop = reason;
  if (was_stopping) return;

  send_orders(job, true);
  if (station.abilities.controls == nullptr) return;
  const Duration more = job.lane->task.policy.is_command ? kForCommandToDie : Duration::zero();
  parts_.timers.set(job, Alarm::kKillGrace, parts_.time.now + parts_.limits.kill_grace + more);
}

// The timer was set as the job was sent. It may have started later, and been blocked since.
void Attempts::check_timeout(Job& job) {
  const Instant now = parts_.time.now;
  Station& station = parts_.stations.station_of(job);
  const Attempt& attempt = station[job.slot];
  const auto started = start_of_timeout(station, job);

  Duration left = *job.options->timeout;
  if (started && *started < now) left -= now - *started - attempt.blocked_for(now);
  if (left <= Duration::zero()) left = extension_for(station, job, -left);
  if (left <= Duration::zero()) {
    stop(job, Stop::kTimeout);
    return;
  }
  const bool clock_runs = started && !attempt.is_blocked();
  const Duration wait = clock_runs ? left : std::max(left, kLeastWhileClockStands);
  set_alarm(job, wait);
}

// Until a job is known to have started, its expiry may come before the next look at its timeout.
void Attempts::set_alarm(Job& job, std::optional<Duration> until_timeout) {
  const bool may_expire = job.can_expire() && job.state != State::kRunning;
  if (may_expire && (!until_timeout || job.expiry() - parts_.time.wall < *until_timeout)) {
    parts_.timers.set_expiry(job);
  } else if (until_timeout) {
    parts_.timers.set(job, Alarm::kTimeout, parts_.time.now + *until_timeout);
  }
}

void Attempts::check_expiry(Job& job) {
  if (recall(job)) {
    waiting_.advance(job);
    return;
  }
  // It has started in time, or is about to, and has only its timeout to keep.
  refresh(job);
  if (job.options->timeout) parts_.timers.set(job, Alarm::kTimeout, parts_.time.now + kSoon);
}

void Attempts::abandon(Job& job) {
  Station& station = parts_.stations.station_of(job);
  const Stop reason = station[job.slot].stop;
  if (job.state != State::kRunning) note_start(job, parts_.time.now);
  parts_.stations.note_stuck(job);
  leave(job);
  station.abilities.controls->abandon(job.slot);
  end_stopped(job, reason);
}

void Attempts::leave(Job& job) {
  Station& station = parts_.stations.station_of(job);
  end_blocking(job, station[job.slot]);
  parts_.blame.note_left(job);
  if (Brood* brood = job.brood()) brood->end_run();
  if (job.verdict() != nullptr) {
    job.extras().verdict.reset();
    job.recharge();
  }
  parts_.phases.transition(job, Phase::kWaiting);
  station.leave(job.slot);
}

bool Attempts::recall(Job& job) {
  const Abilities& abilities = parts_.stations.station_of(job).abilities;
  if (job.state == State::kRunning || abilities.controls == nullptr) return false;
  if (!abilities.controls->recall(job.slot)) return false;
  if (!abilities.applies_limits) job.lane->task.note_recall(job.lane->task.policy.interval);
  if (Key* key = job.key()) key->note_recall(key->policy().interval);
  if (const auto& share = parts_.stations.attempt_of(job).share) share->return_turn();
  leave(job);
  return true;
}

void Attempts::recall_all(Station& station) {
  if (station.abilities.controls == nullptr) return;
  station.for_each_job([this](Job& job) {
    if (recall(job)) waiting_.advance(job);
  });
}

void Attempts::end_stopped(Job& job, Stop reason, std::string_view hint) {
  if (reason == Stop::kCancel) {
    waiting_.cancel(job);
  } else if (reason == Stop::kTimeout) {
    Failure failure{Kind::kTimeout, "it ran for longer than its timeout of " +
                                        format_duration(*job.options->timeout)};
    failure.set_hint(hint);
    waiting_.after_failure(job, std::move(failure));
  } else if (reason == Stop::kStalled) {
    waiting_.after_failure(
        job, {Kind::kInterrupted,
              "its output was not read while other jobs waited for its place; submit it, "
              "and read its logs",
              true});
  } else {
    waiting_.after_interruption(job, "the daemon stopped, and the job outlasted shutdown_grace");
  }
}

void Attempts::release_stuck(const Attempt& attempt) {
  if (attempt.stuck == 0) return;
  const auto stuck = parts_.stations.release_stuck(attempt.stuck);
  if (!stuck) return;
  if (stuck->key) parts_.keys.note_change(*stuck->key);
  if (const Job* job = parts_.table.find(attempt.stuck)) parts_.agenda.add(*job);
}

void Attempts::forsake(Station& station) {
  station.for_each_job([this](Job& job) { leave(job); });
  for (std::uint32_t slot = 0; slot < station.slot_count(); ++slot) {
    if (!station.in_use(slot)) continue;
    release_stuck(station[slot]);
    station.free(slot);
  }
  parts_.stations.remove(station);
}

void Attempts::send_orders(const Job& job, bool wakes) {
  Station& station = parts_.stations.station_of(job);
  const Attempt& attempt = station[job.slot];
  const Orders orders{.cancel = attempt.stop != Stop::kNone,
                      .hold = attempt.is_held,
                      .go = attempt.start_number != 0 && !attempt.awaits_go};
  station.executor.order(job.slot, orders, wakes);
}

}  // namespace jobmill::engine
