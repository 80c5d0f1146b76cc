#include <unistd.h>

#include <algorithm>

#include "base/invariant.hpp"
#include "pool/state.hpp"

namespace jobmill::pool {
namespace {

// Only after work this brief is more likely to arrive within a spin.
constexpr Duration kBriefTurn = std::chrono::microseconds(500);

constexpr std::uint32_t kMany = 16;
constexpr Duration kTinyTurn = std::chrono::microseconds(500);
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
    const bool is_unwanted = demoted || counted_threads() > most_threads();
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
  Opening opening{backlog_.lines().front()};
  if (!is_classic()) {
    // Work that blocked a while ago vouches for nothing now.
    if (now > width_expiry_) width_ = std::min(width_, width_for(busy_, books_.cores()));
    opening = admission_.find_opening(backlog_, crew(), now);
    if (opening.count == 0) return false;
  }
  Line& line = *opening.line;
  const Work& first = line.first();
  std::size_t most = settings_.batch;
  if (most == 0) most = books_.kind(line.kind).profile.batch_size();
  self.claim = books_.open(line, first, opening.ground, now);
  backlog_.take(line, most, self.batch);
  has_backlog_.store(!backlog_.empty(), std::memory_order_relaxed);
  if (self.batch.size() > 1) batched_.push_back(&self);
  self.next.store(1, std::memory_order_relaxed);
  self.since = now;
  self.seen_next = 0;
  self.faults_before.store(-1, std::memory_order_relaxed);
  self.may_be_in_crowd.store(true, std::memory_order_relaxed);
  ++self.turn;
  set_busy(self, true);
  if (!self.claim.is_light && !is_classic()) {
    has_had_claims_ = true;
    if (!monitor_attentive_) call_monitor();
  }
  return true;
}

// Runs the batch just taken and learns from it. Gives the time at which it ended.
Instant Pool::State::run(Worker& self, Lock& lock, Instant start) {
  const bool is_light = self.claim.is_light;
  const Kind& kind = books_.kind(self.claim.line->kind);
  const Profile& profile = kind.profile;
  // Usage takes system calls. Light work has no need of it, and of many jobs a sample is enough.
  // It is counted across workers, since those that started together have had equally few turns.
  const bool is_brief = profile.is_known() && profile.wall_time() < kSuspectTurn;
  const bool is_tiny = is_brief && profile.wall_time() < kTinyTurn;
  const bool may_be_brief = is_brief || !profile.is_known();
  const bool is_one_of_many = is_tiny || (may_be_brief && kind.claims >= kMany);
  const bool times_cpu = !is_light && (!is_one_of_many || ++turns_of_many_ % 8 == 0);
  const bool took_all = backlog_.empty();
  const bool times_waits =
      times_cpu && !is_classic() && (!profile.is_known() || profile.computes_long());
  self.has_submitted = false;
  self.has_delegated = false;
  self.result = Result::kDone;
  // Brief work must not queue in the kernel behind a crowd, unless it is a crowd itself. A command
  // inherits that.
  const bool computes_little = !profile.computes_long() && !profile.works_by_proxy();
  const bool is_prompt = !is_classic() && is_brief && (computes_little || profile.delegates()) &&
                         kind.claims <= books_.cores();
  dispatch_and_unlock(lock);
  if (self.is_prompt != is_prompt) set_prompt(is_prompt);
  self.is_prompt = is_prompt;
  if (!is_light) start = Clock::now();

  const Usage before = times_cpu ? thread_usage(times_waits) : Usage();
  if (times_cpu) self.faults_before.store(before.faults, std::memory_order_relaxed);
  const auto count = static_cast<std::int64_t>(run_batch(self));
  const Usage after = times_cpu ? thread_usage(times_waits) : Usage();
  const Instant end = Clock::now();

  // Another thread is adding light work piece by piece. Taking it so would fight it for the lock.
  const bool is_fed = took_all && !self.has_submitted && has_backlog_.load();
  if (is_light && is_fed) pause_for(kGathering);

  self.has_finished.store(true, std::memory_order_relaxed);
  lock.lock();
  self.has_finished.store(false, std::memory_order_relaxed);
  if (self.batch.size() > 1) std::erase(batched_, &self);
  set_busy(self, false);
  Ending ending{end,
                end - start,
                count,
                self.result == Result::kFailed,
                self.has_delegated,
                self.result == Result::kVoid && count == 1};
  if (times_cpu) {
    ending.usage = {after.cpu - before.cpu, after.sleeps != before.sleeps,
                    after.faults - before.faults};
    if (after.waited > Duration::zero()) ending.usage->waited = after.waited - before.waited;
  }
  books_.close(self.claim, ending);

  ahead_.note_ends(profile.wall_time(), count);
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
    leave_crowd(self);
    self.delegate.store(0, std::memory_order_relaxed);
    self.wait_meter.store(nullptr, std::memory_order_relaxed);
    if (self.excused) set_excused(self, false);
  } while (done < size && self.next.fetch_add(1, std::memory_order_relaxed) < size);
  self.running = nullptr;
  return done;
}

void Pool::State::search(Worker& self, Lock& lock, bool may_spin) {
  const bool spins =
      may_spin && !spinning_ && !stopping_ && admission_.has_idle_core() && backlog_.empty();
  spinning_ |= spins;
  if (!is_classic() && admission_.has_news()) admission_.announce(backlog_, crew(), Clock::now());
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

void Pool::State::set_busy(Worker& worker, bool is_busy) {
  invariant(worker.is_busy != is_busy, "a worker is counted as busy once");
  worker.is_busy = is_busy;
  busy_ += is_busy ? 1 : -1;
}

}  // namespace jobmill::pool
