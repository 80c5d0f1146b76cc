#include <algorithm>
#include <system_error>

#include "pool/state.hpp"

namespace jobmill::pool {
namespace {

// Unstarted pieces go back to the backlog once an automatic batch has taken this long, or once one
// piece has in a batch whose size the operator fixed.
constexpr Duration kAutomaticBatchPatience = std::chrono::milliseconds(1);
constexpr Duration kFixedBatchPatience = std::chrono::milliseconds(150);

constexpr Duration kHogAge = std::chrono::milliseconds(10);
constexpr Duration kWidthLife = std::chrono::milliseconds(50);
constexpr Duration kThreadRetry = std::chrono::milliseconds(100);
constexpr Duration kCoreRecount = std::chrono::seconds(1);
constexpr std::size_t kRandomLooks = 8;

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
  Lock lock(mutex_);
  std::optional<Duration> pause;
  bool knows_work_waits = false;  // and chose its pause for that, so it must not call itself
  while (true) {
    if (!departed_.empty()) join_departed(lock);
    if (stopping_ && workers_.empty() && backlog_.empty()) return;
    monitor_watching_ = pause && *pause <= kWatchInterval;
    dispatch_and_unlock(lock, kMostWoken, knows_work_waits && pause);
    monitor_wake_up_.wait(pause);
    lock.lock();
    monitor_called_ = false;
    monitor_watching_ = true;
    if (stopping_ && backlog_.empty() && parked_.size() == threads_) {
      dismiss_idle(threads_, Cause::kNone);
      pause.reset();
      continue;
    }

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
    if (work_waited_ && !seen.work_waited) pause = Duration();  // it came while unlocked
  }
}

Observation Pool::State::observe(Lock& lock) {
  Observation seen{.now = Clock::now()};
  if (work_waits() && seen.now - cores_counted_at_ > kCoreRecount) {
    cores_counted_at_ = seen.now;
    lock.unlock();
    const std::uint32_t cores = machine_.count_cores();
    lock.lock();
    cores_ = cores;
  }
  if (!batched_.empty() || admission_.has_light_claims()) rescue_batches(seen.now);
  if (!backlog_.empty() && !is_classic()) sample(lock, seen);

  seen.cores = cores_;
  seen.threads = counted_threads();
  seen.busy = busy_;
  seen.work_waited = std::exchange(work_waited_, false) || work_waits();
  seen.startable = startable();
  seen.completed = std::exchange(completed_, 0);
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
    if (!worker.claim || now - worker.since < kAutomaticBatchPatience) continue;
    if (worker.claim->is_light) set_claim(worker, Claim{worker.kind, worker.claim->load});
    const std::size_t next = worker.next.load(std::memory_order_relaxed);
    if (worker.seen_next != next) worker.seen_moving = now;
    worker.seen_next = next;
    if (settings_.batch == 0 || now - worker.seen_moving >= kFixedBatchPatience) {
      take_back_batch(worker);
    }
  }
}

// A few busy workers in rotation and, if they hold work back, those that claim a whole core.
std::vector<Pool::State::Look> Pool::State::choose_looks() {
  constexpr std::size_t kStride = 7919;  // a prime, as neighbours tend to sleep and wake together
  const std::size_t most = kRandomLooks + (admission_.has_free_core(cores_) ? 0 : 2 * cores_);
  std::vector<Look> looks;
  std::size_t position = next_sampled_;
  for (std::size_t left = workers_.size(); left > 0 && looks.size() < most; --left) {
    Worker& worker = *workers_[position++ * kStride % workers_.size()];
    if (!worker.claim || worker.claim->is_light) continue;
    const bool is_random = looks.size() < kRandomLooks;
    if (is_random) next_sampled_ = position % workers_.size();
    if (is_random || worker.claim->load == kWholeCore) {
      looks.push_back({&worker, worker.turn, worker.kind, is_random});
    }
  }
  return looks;
}

void Pool::State::sample(Lock& lock, Observation& seen) {
  std::vector<Look> looks = choose_looks();
  if (looks.empty()) return;
  lock.unlock();
  probe_.begin_round();
  for (Look& look : looks) {
    look.delegate = look.worker->delegate.load(std::memory_order_relaxed);
    look.activity = probe_.look(look.worker->thread, look.delegate);
  }
  lock.lock();
  for (const Look& look : looks) {
    // A worker that has parked since says nothing about its work.
    if (!look.worker->claim) continue;
    const bool runnable = look.activity == Activity::kRunnable;
    Profile& profile = admission_.profile(look.kind);
    if (look.delegate > 0) profile.learn_delegation();
    if (look.activity == Activity::kBlocked) profile.learn_sleep();
    if (look.is_random) {
      profile.learn_state(runnable, admission_.claims_of(look.kind));
      ++seen.sampled;
      seen.blocked += runnable ? 0 : 1;
      seen.locked += look.activity == Activity::kLocked ? 1 : 0;
    }
    if (look.worker->turn == look.turn) seen.core_freed |= correct_claim(look, seen.now);
  }
}

// Replaces a prediction with what was seen. True if that frees a core, or soon may.
bool Pool::State::correct_claim(const Look& look, Instant now) {
  Worker& worker = *look.worker;
  Profile& profile = admission_.profile(look.kind);
  const bool runnable = look.activity == Activity::kRunnable;
  const bool confirmed = std::exchange(worker.was_runnable, runnable) == runnable;
  const bool held_core = worker.claim->load == kWholeCore;
  if (runnable) {
    const Load load = confirmed ? kWholeCore : std::max(worker.claim->load, profile.load());
    const bool is_hog = worker.claim->is_hog || (confirmed && now - worker.since >= kHogAge);
    set_claim(worker, Claim{.kind = look.kind, .load = load, .is_hog = is_hog});
    return false;
  }
  // A family of processes cannot be read in one instant, so one look may miss the running member.
  if (look.delegate == 0 || confirmed) set_claim(worker, Claim{look.kind, 0});
  return held_core;
}

void Pool::State::add_workers(Lock& lock, std::uint32_t count, Cause cause) {
  const std::uint32_t before = threads_;
  for (; count > 0 && counted_threads() < ceiling_of(settings_); --count) {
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
