#include <unistd.h>

#include <algorithm>

#include "pool/state.hpp"

namespace jobmill::pool {
namespace {

// Only after work this brief is more likely to arrive within a spin.
constexpr Duration kBriefTurn = std::chrono::microseconds(500);

constexpr std::uint32_t kCrowd = 64;
constexpr Duration kGathering = std::chrono::microseconds(20);

// A thread is demoted for being stuck, which no shorter turn can have been.
constexpr Duration kSuspectTurn = std::chrono::milliseconds(20);

}  // namespace

void* Pool::State::worker_main(void* worker) {
  this_worker = static_cast<Worker*>(worker);
  ::pthread_setname_np(::pthread_self(), "worker");
  this_worker->pool.serve(*this_worker);
  this_worker = nullptr;
  return nullptr;
}

void Pool::State::serve(Worker& self) {
  const pid_t thread = ::gettid();
  hooks_.worker_started();
  Lock lock(mutex_);
  self.handle = ::pthread_self();
  self.thread = thread;
  Instant now = Clock::now();
  bool has_polled = false;
  bool is_hot = false;
  bool demoted = false;
  while (!self.dismissed) {
    const bool is_unwanted = demoted || counted_threads() > ceiling_of(settings_);
    if (!is_unwanted && take(self, now)) {
      const Instant start = std::exchange(now, run(self, lock, now));
      is_hot = now - start < kBriefTurn;
      demoted = now - start > kSuspectTurn && is_demoted(thread);
      has_polled = false;
      continue;
    }
    if (!has_polled) {
      search(self, lock, is_hot && !is_unwanted);
    } else if (is_unwanted) {
      --threads_;
      note_change(threads_ + 1, demoted ? Cause::kNone : Cause::kCeiling);
      break;
    } else {
      park(self, lock, now);
      is_hot = false;
    }
    has_polled = !has_polled;
    now = Clock::now();
  }
  leave(self, lock);
}

bool Pool::State::take(Worker& self, Instant now) {
  if (backlog_.empty()) return false;
  std::uint32_t kind = backlog_.kinds().front();
  if (!is_classic()) {
    // Work that blocked a while ago vouches for nothing now.
    if (now > width_expiry_) width_ = std::min(width_, width_for(busy_, cores_));
    const Opening opening = admission_.find_opening(backlog_, cores_);
    if (opening.count == 0 || busy_ >= width_) return false;
    kind = opening.kind;
  }
  const std::size_t most =
      settings_.batch > 0 ? settings_.batch : admission_.profile(kind).batch_size();
  backlog_.take(kind, most, self.batch);
  has_backlog_.store(!backlog_.empty(), std::memory_order_relaxed);
  if (self.batch.size() > 1) batched_.push_back(&self);
  self.next.store(1, std::memory_order_relaxed);
  self.kind = kind;
  self.since = now;
  self.was_runnable.reset();
  self.seen_next = 0;
  ++self.turn;
  set_claim(self, admission_.predict(kind));
  return true;
}

// Runs the batch just taken and learns from it. Gives the time at which it ended.
Instant Pool::State::run(Worker& self, Lock& lock, Instant start) {
  const bool is_light = self.claim->is_light;
  // Usage takes system calls. Light work has no need of it, and of a crowd a sample is enough.
  // It is counted across workers, since those that started together have had equally few turns.
  const bool times_cpu = !is_light && (busy_ < kCrowd || ++crowd_turns_ % 8 == 0);
  const bool took_all = backlog_.empty();
  self.has_submitted = false;
  dispatch_and_unlock(lock);
  if (!is_light) start = Clock::now();

  const Usage before = times_cpu ? thread_usage() : Usage();
  const auto count = static_cast<std::int64_t>(run_batch(self));
  const Usage after = times_cpu ? thread_usage() : Usage();
  const Instant end = Clock::now();

  // Another thread is adding light work piece by piece. Taking it so would fight it for the lock.
  const bool is_fed = took_all && !self.has_submitted && has_backlog_.load();
  if (is_light && is_fed) pause_for(kGathering);

  lock.lock();
  if (self.batch.size() > 1) std::erase(batched_, &self);
  set_claim(self, std::nullopt);
  Profile& profile = admission_.profile(self.kind);
  if (self.has_delegated) profile.learn_delegation();
  self.has_delegated = false;
  if (times_cpu) {
    // If it never slept, it spent the rest of the time waiting for a core.
    const Duration cpu = (after.cpu - before.cpu) / count;
    profile.learn_cpu_time(cpu, after.sleeps == before.sleeps ? cpu : (end - start) / count);
  }
  profile.learn_wall_time((end - start) / count, count);

  constexpr double kFading = 0.875;
  recent_seconds_ = recent_seconds_ * kFading + to_seconds(profile.wall_time() * count);
  recent_pieces_ = recent_pieces_ * kFading + static_cast<double>(count);
  completed_ += count;
  update_lookahead();
  return end;
}

std::size_t Pool::State::run_batch(Worker& self) {
  const std::size_t size = self.batch.size();
  std::size_t done = 0;
  do {
    Work* const work = self.batch[done++].work;
    self.running = work;
    work->run();
    self.delegate.store(0, std::memory_order_relaxed);
    if (self.excused) set_excused(self, false);
  } while (done < size && self.next.fetch_add(1, std::memory_order_relaxed) < size);
  self.running = nullptr;
  return done;
}

void Pool::State::search(Worker& self, Lock& lock, bool may_spin) {
  const bool spins = may_spin && !spinning_ && !stopping_ && admission_.has_free_core(cores_);
  spinning_ |= spins;
  lock.unlock();
  const auto poll = [this] {
    hooks_.poll();
    return has_backlog_.load(std::memory_order_relaxed);
  };
  self.polling = true;
  if (!poll() && spins) spinner_.spin(poll);
  self.polling = false;
  lock.lock();
  if (spins) spinning_ = false;
}

void Pool::State::park(Worker& self, Lock& lock, Instant now) {
  self.since = now;
  parked_.push_back(&self);
  if (stopping_) call_monitor();
  dispatch_and_unlock(lock, 0);
  hooks_.parking();
  self.wake_up.wait();
  lock.lock();
}

void Pool::State::leave(Worker& self, Lock& lock) {
  dispatch_and_unlock(lock);
  hooks_.worker_stopping();
  lock.lock();
  departed_.push_back(&self);
  call_monitor();
}

void Pool::State::set_claim(Worker& worker, const std::optional<Claim>& claim) {
  if (worker.claim) {
    admission_.remove(*worker.claim);
    --busy_;
  }
  worker.claim = claim;
  if (claim) {
    admission_.add(*claim);
    ++busy_;
  }
}

}  // namespace jobmill::pool
