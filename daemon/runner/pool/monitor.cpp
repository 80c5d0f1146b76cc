#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "pool/state.hpp"

namespace jobmill::pool {
namespace {

// Unstarted pieces go back to the backlog once an automatic batch has taken this long, or once one
// piece has in a batch whose size the operator fixed.
constexpr Duration kAutomaticBatchPatience = std::chrono::milliseconds(1);
constexpr Duration kFixedBatchPatience = std::chrono::milliseconds(150);

constexpr Duration kWidthLife = std::chrono::milliseconds(50);
constexpr Duration kThreadRetry = std::chrono::milliseconds(100);

// Most programs are gone sooner, and not worth a listing of the machine's processes.
constexpr Duration kAgeToMeasure = std::chrono::milliseconds(5);

// The monitor's time comes out of its runner's share of the cores, so a long round delays the
// runner's next start. A command takes several files to read, so fewer of those are looked at,
// unless a timeout rests on what is seen.
constexpr int kRandomLooks = 8;
constexpr int kLooksForCommand = 3;

const char* describe(Cause cause) {
  switch (cause) {
    case Cause::kFloor:
      return "min_threads asks for them";
    case Cause::kCeiling:
      return "max_threads allows no more";
    case Cause::kAllBusy:
      return "all were busy";
    case Cause::kBlocked:
      return "workers were blocked";
    case Cause::kCores:
      return "waiting work could use the cores";
    case Cause::kIdle:
      return "workers were idle";
    case Cause::kNone:
      break;
  }
  return nullptr;
}

}  // namespace

void Pool::State::monitor() {
  ::pthread_setname_np(::pthread_self(), "pool-monitor");
  set_prompt(true);  // and so are the workers that it starts
  Lock lock(mutex_);
  std::optional<Duration> pause;
  bool knows_work_waits = false;  // and chose its pause for that, so it must not call itself
  while (true) {
    if (!departed_.empty()) join_departed(lock);
    if (stopping_ && workers_.empty() && backlog_.empty()) return;
    monitor_watching_ = pause && *pause <= kFullWatchInterval;
    monitor_attentive_ = pause && *pause <= kAttentiveInterval;
    dispatch_and_unlock(lock, kMostWoken, knows_work_waits && pause);
    monitor_bell_.wait(pause);
    lock.lock();
    monitor_called_ = false;
    monitor_watching_ = true;
    monitor_attentive_ = true;
    if (stopping_ && backlog_.empty() && parked_.size() == threads_) {
      dismiss_idle(threads_, Cause::kNone);
      pause.reset();
      continue;
    }

    // It may have been woken because another pool has let go of a core.
    dispatch_and_unlock(lock, kMostWoken, true);
    lock.lock();
    const Observation seen = observe(lock);
    memory_.width = width_;  // narrower, if it has expired
    const Decision decision = decide(settings_, seen, memory_);
    memory_ = decision.memory;
    width_ = decision.width;
    width_expiry_ = seen.now + kWidthLife;
    pause = decision.next_look;
    knows_work_waits = seen.work_waited;
    update_lookahead();
    dismiss_idle(decision.remove, decision.cause);
    if (retry_threads_at_ && seen.now >= *retry_threads_at_) retry_threads_at_.reset();
    if (decision.add > 0 && !retry_threads_at_) add_workers(lock, decision.add, decision.cause);
    if (retry_threads_at_) pause = seen.work_waited ? kWatchInterval : kThreadRetry;
    follow_holdups(lock, seen);
    const bool came_while_unlocked =
        (work_waited_ && !seen.work_waited) || (has_had_claims_ && !seen.has_claims);
    if (came_while_unlocked) pause = Duration();
  }
}

Observation Pool::State::observe(Lock& lock) {
  Observation seen{.now = Clock::now()};
  if (!batched_.empty() || books_.light_claims() > 0) rescue_batches(seen.now);
  seen.has_claims = !is_classic() && (has_had_claims_ || books_.heavy_claims() > 0);
  has_had_claims_ = false;
  if (seen.has_claims || (!is_classic() && !backlog_.empty())) {
    sample(lock, seen);
    count_supply(lock, seen.now);
  }
  if (niceness_.is_reversible()) follow_crowd(lock, seen);

  seen.cores = books_.cores();
  seen.threads = counted_threads();
  seen.busy = busy_;
  seen.work_waited = std::exchange(work_waited_, false) || work_waits();
  seen.completed = std::exchange(completed_, 0);
  if (is_classic()) {
    seen.startable = startable_by_classic_rule();
  } else {
    admission_.observe(backlog_, crew(), seen);
  }
  for (const Worker* worker : parked_) {
    if (seen.now - worker->since < settings_.idle_timeout) {
      seen.idle_since = worker->since;
      break;
    }
    ++seen.expired;
  }
  return seen;
}

// Frees the work that waits behind, or for, a worker whose batch has proved slow.
void Pool::State::rescue_batches(Instant now) {
  for (const auto& owned : workers_) {
    Worker& worker = *owned;
    if (!worker.is_busy || now - worker.since < kAutomaticBatchPatience) continue;
    if (worker.claim.is_light) books_.distrust(worker.claim, now);
    const std::size_t next = worker.next.load(std::memory_order_relaxed);
    if (worker.seen_next != next) worker.seen_moving = now;
    worker.seen_next = next;
    if (settings_.batch == 0 || now - worker.seen_moving >= kFixedBatchPatience) {
      take_back_batch(worker);
    }
  }
}

void Pool::State::count_supply(Lock& lock, Instant now) {
  if (!supply_meter_.is_due(now)) return;
  lock.unlock();
  const Supply supply = supply_meter_.count(now);
  probe_.set_descriptor_limit(supply.limit[kDescriptors]);
  lock.lock();
  admission_.set_supply(supply_meter_.cores(), supply);
}

// A few busy workers in rotation and, if they may hold work back, those that claim a whole core.
Pool::State::Round Pool::State::choose_looks(Instant now) {
  constexpr std::size_t kStride = 7919;  // a prime, as neighbours tend to sleep and wake together
  int random_left = kRandomLooks;
  std::uint32_t computing_left = admission_.is_full() ? 2 * books_.cores() : 0;
  Round round;
  std::size_t position = next_sampled_;
  for (std::size_t left = workers_.size(); left > 0; --left) {
    Worker& worker = *workers_[position++ * kStride % workers_.size()];
    if (!worker.is_busy || worker.claim.is_light) continue;
    const pid_t delegate = worker.delegate.load(std::memory_order_relaxed);
    const bool is_random = random_left > 0;
    if (is_random) {
      const bool has_timeout = worker.wait_meter.load(std::memory_order_relaxed) != nullptr;
      random_left -= delegate > 0 && !has_timeout ? kLooksForCommand : 1;
      next_sampled_ = position % workers_.size();
    } else if (computing_left == 0) {
      break;
    } else if (worker.claim.load >= kWholeCore) {
      --computing_left;
    } else {
      continue;
    }
    round.turns.emplace_back(&worker, worker.turn);
    round.looks.push_back({.thread = worker.thread,
                           .delegate = delegate,
                           .faults_before = worker.faults_before.load(std::memory_order_relaxed),
                           .is_random = is_random,
                           .wants_all_of_family = now - worker.since >= kAgeToMeasure});
  }
  return round;
}

void Pool::State::sample(Lock& lock, Observation& seen) {
  Round round = choose_looks(seen.now);
  Staff staff{{::getpid(), ::gettid()}, books_.heavy_claims()};
  for (const auto& worker : workers_) staff.threads.push_back(worker->thread);
  lock.unlock();
  const Reading reading = probe_.look_at(round.looks, std::move(staff));
  const bool has_suspended_work = hooks_.has_suspended_work();
  lock.lock();

  for (std::size_t index = 0; index < round.looks.size(); ++index) {
    const Look& look = round.looks[index];
    const auto [worker, turn] = round.turns[index];
    // A worker that has parked since says nothing about its work.
    if (!worker->is_busy || worker->claim.is_light) continue;
    // Nor does one that may have waited for the pool's own lock.
    const bool has_ended = worker->turn != turn || worker->has_finished;
    if (has_ended && look.sight.activity == Activity::kLocked) continue;
    if (look.is_random) {
      books_.learn_from_sample(worker->claim.line->kind, look.sight.activity);
      ++seen.sampled;
      seen.blocked += is_runnable(look.sight.activity) ? 0 : 1;
      const bool computes = look.sight.activity == Activity::kRunnable;
      seen.lasting += computes && is_of_crowd(*worker, seen.now) ? 1 : 0;
    }
    if (worker->turn != turn) continue;
    const Duration had_waited = worker->claim.waiting;
    seen.core_freed |= books_.correct(worker->claim, look.sight, seen.now);
    if (auto* meter = worker->wait_meter.load(std::memory_order_relaxed)) {
      meter->store(meter->load() + worker->claim.waiting - had_waited);
    }
  }

  seen.fills_cores = reading.runnable >= books_.cores();

  std::vector<Claim*> claims;
  for (const auto& worker : workers_) {
    if (worker->is_busy && !worker->claim.is_light) claims.push_back(&worker->claim);
  }
  admission_.review(claims, backlog_, reading, seen.now);
  admission_.set_has_suspended_work(has_suspended_work);
  if (excused_ == 0) backlog_.forget_idle_lines();  // their claims still point to lines
}

void Pool::State::follow_holdups(Lock& lock, const Observation& seen) {
  const bool is_held = !is_classic() && admission_.holds_work(backlog_, crew(), seen.now);
  const bool waits_at_ceiling = !backlog_.empty() && busy_ >= ceiling_of(settings_);
  const bool is_stalled = standstill_.review(seen, waits_at_ceiling) && !is_classic();
  if (is_held == is_held_ && is_stalled == is_stalled_) return;
  is_held_ = is_held;
  is_stalled_ = is_stalled;
  lock.unlock();
  hooks_.state_changed();
  lock.lock();
}

void Pool::State::add_workers(Lock& lock, std::uint32_t count, Cause cause) {
  const std::uint32_t before = threads_;
  for (; count > 0 && counted_threads() < most_threads(); --count) {
    Worker* const worker = workers_.emplace_back(std::make_unique<Worker>(*this)).get();
    ++threads_;
    lock.unlock();
    const int error = machine_.start_worker(worker_main, worker);
    lock.lock();
    if (error != 0) {
      std::erase_if(workers_, [=](const auto& owned) { return owned.get() == worker; });
      --threads_;
      retry_threads_at_ = Clock::now() + kThreadRetry;
      last_change_ = "stayed at " + std::to_string(threads_) +
                     ": cannot create a thread: " + std::generic_category().message(error);
      call_monitor();
      return;
    }
  }
  note_change(before, cause);
}

void Pool::State::dismiss_idle(std::uint32_t count, Cause cause) {
  const std::uint32_t before = threads_;
  for (; count > 0 && !parked_.empty(); --count) {
    parked_.front()->dismissed = true;
    parked_.front()->wake_up.post();
    parked_.pop_front();
    --threads_;
  }
  note_change(before, cause);
}

void Pool::State::join_departed(Lock& lock) {
  std::vector<Worker*> departed = std::exchange(departed_, {});
  lock.unlock();
  for (const Worker* worker : departed) ::pthread_join(worker->handle, nullptr);
  std::ranges::sort(departed);
  lock.lock();
  std::erase_if(workers_, [&](const auto& owned) {
    return std::ranges::binary_search(departed, owned.get());
  });
}

void Pool::State::note_change(std::uint32_t before, Cause cause) {
  if (threads_ == before || cause == Cause::kNone) return;
  last_change_ = std::string(threads_ > before ? "grew" : "shrank") + " to " +
                 std::to_string(threads_) + ": " + describe(cause);
}

}  // namespace jobmill::pool
