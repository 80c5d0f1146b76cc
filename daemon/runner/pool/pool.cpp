#include "pool/pool.hpp"

#include <algorithm>
#include <array>

#include "base/invariant.hpp"
#include "pool/state.hpp"

namespace jobmill::pool {

Pool::State::State(const Settings& settings, Hooks& hooks, const Machine& machine)
    : hooks_(hooks),
      machine_(machine),
      own_board_(machine.board == nullptr ? std::make_unique<Board>() : nullptr),
      board_(own_board_ ? *own_board_ : *machine.board),
      monitor_bell_(board_.row(machine.row).bell),
      settings_(settings),
      admission_(board_, machine.row, machine.count_cores()) {}

void Pool::State::start() {
  Lock lock(mutex_);
  count_supply(lock, Clock::now());
  monitor_ = std::thread([this] { monitor(); });
  width_ = is_classic() ? ceiling_of(settings_) : width_for(0, books_.cores());
  update_lookahead();
  add_workers(lock, floor_of(settings_), Cause::kNone);
}

void Pool::State::drain() {
  {
    const Lock lock(mutex_);
    stopping_ = true;
    call_monitor();
  }
  monitor_.join();
}

void Pool::State::submit(std::span<Work* const> work) {
  if (work.empty()) return;
  Worker* const self = this_worker && &this_worker->pool == this ? this_worker : nullptr;
  Lock lock(mutex_);
  invariant(in_hand_ == 0 || !backlog_.empty(), "whoever takes from the backlog dispatches");
  for (Work* const piece : work) {
    const bool goes_in_batches = is_classic() || books_.kind(piece->kind).profile.is_light();
    backlog_.push(*piece, goes_in_batches ? Backlog::kAnyone : piece->seat);
  }
  has_backlog_.store(true, std::memory_order_relaxed);
  if (self) self->has_submitted = true;
  if (self && self->polling) return;  // it takes the work itself, and dispatches what it leaves
  if (backlog_.size() < in_hand_ && backlog_.lines().size() == 1) return;
  const bool is_next_step = self && work.size() == 1 && work.front() == self->running;
  dispatch_and_unlock(lock, is_next_step ? 0 : 2);
}

std::vector<Work*> Pool::State::withdraw(const std::function<bool(const Work&)>& test) {
  Lock lock(mutex_);
  while (!batched_.empty()) take_back_batch(*batched_.back());
  std::vector<Work*> work = backlog_.withdraw(test);
  has_backlog_.store(!backlog_.empty(), std::memory_order_relaxed);
  dispatch_and_unlock(lock);
  return work;
}

std::size_t Pool::State::waiting() {
  const Lock lock(mutex_);
  std::size_t count = backlog_.size();
  for (const Worker* worker : batched_) {
    const std::size_t size = worker->batch.size();
    count += size - std::min(size, worker->next.load(std::memory_order_relaxed));
  }
  return count;
}

void Pool::State::configure(const Settings& settings) {
  Lock lock(mutex_);
  if (settings.grow_when != settings_.grow_when) width_expiry_ = {};
  settings_ = settings;
  memory_.next_shrink = {};
  width_ = is_classic() ? ceiling_of(settings_) : std::max(width_, width_for(0, books_.cores()));
  if (is_classic()) admission_.withdraw();
  update_lookahead();
  if (counted_threads() > most_threads()) {
    dismiss_idle(counted_threads() - most_threads(), Cause::kCeiling);
  } else if (counted_threads() < floor_of(settings_)) {
    add_workers(lock, floor_of(settings_) - counted_threads(), Cause::kFloor);
  }
  call_monitor();
  dispatch_and_unlock(lock);
}

Report Pool::State::report() {
  Report report;
  std::vector<Look> looks;
  {
    const Lock lock(mutex_);
    report.threads = threads_;
    report.blocked = excused_;
    report.idle = counted_threads() - busy_;
    last_change_.copy(report.last_change.data(), report.last_change.size() - 1);
    report.cores = books_.cores();
    if (is_stalled_) report.stalled_for = Clock::now() - standstill_.since();
    for (const auto& worker : workers_) {
      if (!worker->is_busy) continue;
      looks.push_back(
          {.thread = worker->thread, .delegate = worker->delegate, .wants_all_of_family = false});
    }
  }
  Probe().look_at_each(looks);
  for (const Look& look : looks) {
    ++(is_runnable(look.sight.activity) ? report.running : report.blocked);
  }
  return report;
}

std::vector<KindReport> Pool::State::report_kinds() {
  const Lock lock(mutex_);
  return admission_.report(backlog_, crew(), is_classic(), Clock::now());
}

void Pool::State::measure_again() {
  const Lock lock(mutex_);
  has_had_claims_ = true;
  call_monitor();
}

void Pool::State::set_excused(Worker& self, bool excused) {
  if (!self.running || self.excused == excused) return;
  Lock lock(mutex_);
  self.excused = excused;
  set_busy(self, !excused);
  if (excused) {
    ++excused_;
    books_.remove(self.claim);
    take_back_batch(self);
  } else {
    --excused_;
    books_.add(self.claim);
    if (counted_threads() > most_threads()) dismiss_idle(1, Cause::kCeiling);
    // To time the shrinking, or to check the claim.
    if (counted_threads() == floor_of(settings_) + 1 || !monitor_attentive_) call_monitor();
  }
  dispatch_and_unlock(lock);
}

bool Pool::State::set_lacking(Worker& self, bool lacking) {
  Lock lock(mutex_);
  if (!self.is_busy) return false;
  if (self.claim.is_light) books_.distrust(self.claim, Clock::now());
  books_.amend(self.claim, [lacking](Claim& claim) { claim.is_lacking = lacking; });
  // Idle threads count against the same limits.
  const std::uint32_t above_floor =
      counted_threads() - std::min(counted_threads(), floor_of(settings_));
  if (lacking) dismiss_idle(above_floor, Cause::kIdle);
  const bool others_run =
      busy_ > books_.lacking() || admission_.neighbours().use().held[kProcesses] > 0;
  dispatch_and_unlock(lock);
  return others_run;
}

Crew Pool::State::crew() const {
  const std::uint32_t ceiling = ceiling_of(settings_);
  Crew crew{busy_, std::min(width_, ceiling), ceiling, spare_threads_of(settings_)};
  if (retry_threads_at_) {
    crew = {busy_, std::min(crew.width, counted_threads()), counted_threads(), 0};
  }
  return crew;
}

std::size_t Pool::State::startable_by_classic_rule() const {
  const std::size_t batch = std::max(settings_.batch, 1U);
  return (backlog_.size() + batch - 1) / batch;
}

// Sees to it that waiting work gets a worker now, or else the monitor's attention. Each woken
// worker does the same, so a few wake-ups here spread as far as they are needed.
void Pool::State::dispatch_and_unlock(Lock& lock, std::size_t most_woken, bool monitor_knows) {
  std::array<Worker*, kMostWoken> woken{};
  bool needs_monitor = false;
  std::size_t wanted = 0;
  in_hand_ = 0;
  if (is_classic()) {
    wanted = std::min<std::size_t>(startable_by_classic_rule(), width_ - std::min(width_, busy_));
  } else if (const auto count = admission_.count_for_light_work(backlog_, crew())) {
    wanted = *count;
    if (wanted == 0 && !backlog_.empty()) {
      in_hand_ = admission_.light_backlog_in_hand(*backlog_.lines().front());
    }
  } else {
    wanted = admission_.announce(backlog_, crew(), Clock::now()).count;
  }
  if (work_waits()) {
    for (std::size_t count = 0; count < most_woken && searching() < wanted; ++count) {
      if (parked_.empty()) {
        needs_monitor =
            searching() == 0 && counted_threads() < most_threads() && !retry_threads_at_;
        break;
      }
      woken.at(count) = parked_.back();
      parked_.pop_back();
    }
    if (!batched_.empty() || backlog_.size() > std::min<std::size_t>(wanted, searching())) {
      work_waited_ = true;
      needs_monitor |= !monitor_watching_ && !monitor_knows;
    }
    needs_monitor = needs_monitor && !monitor_called_;
    monitor_called_ |= needs_monitor;
  }
  lock.unlock();
  for (Worker* const worker : woken) {
    if (worker) worker->wake_up.post();
  }
  if (needs_monitor) monitor_bell_.ring();
}

void Pool::State::take_back_batch(Worker& worker) {
  if (std::erase(batched_, &worker) == 0) return;
  const std::size_t size = worker.batch.size();
  const std::size_t next = worker.next.exchange(size, std::memory_order_relaxed);
  if (next >= size) return;
  backlog_.put_back(*worker.claim.line, std::span(worker.batch).subspan(next));
  has_backlog_.store(true, std::memory_order_relaxed);
}

void Pool::State::call_monitor() {
  if (!monitor_called_) monitor_bell_.ring();
  monitor_called_ = true;
}

void Pool::State::update_lookahead() {
  const std::uint32_t ceiling = ceiling_of(settings_);
  const double workers = std::min(std::max(busy_, books_.cores()), ceiling);
  const std::uint32_t width = std::min(is_classic() ? threads_ : width_, ceiling);
  lookahead_.store(ahead_.jobs_for(workers, width, settings_.batch), std::memory_order_relaxed);
}

Pool::Pool(const Settings& settings, Hooks& hooks, const Machine& machine)
    : state_(std::make_unique<State>(settings, hooks, machine)) {
  state_->start();
}

Pool::~Pool() { state_->drain(); }

void Pool::submit(std::span<Work* const> work) { state_->submit(work); }

std::vector<Work*> Pool::withdraw(const std::function<bool(const Work&)>& test) {
  return state_->withdraw(test);
}

std::size_t Pool::waiting() const { return state_->waiting(); }
std::size_t Pool::lookahead() const { return state_->lookahead(); }
void Pool::configure(const Settings& settings) { state_->configure(settings); }
Report Pool::report() const { return state_->report(); }
std::vector<KindReport> Pool::report_kinds() const { return state_->report_kinds(); }
bool Pool::is_held() const { return state_->is_held(); }
bool Pool::is_stalled() const { return state_->is_stalled(); }
void Pool::measure_again() { state_->measure_again(); }

void Pool::set_delegate(pid_t process) {
  State::Worker* const self = State::this_worker;
  if (!self || !self->running) return;
  self->delegate.store(process, std::memory_order_relaxed);
  self->has_delegated |= process > 0;
}

void Pool::set_wait_meter(std::atomic<Duration>& meter) {
  State::Worker* const self = State::this_worker;
  if (self && self->running) self->wait_meter.store(&meter, std::memory_order_relaxed);
}

void Pool::set_excused(bool excused) {
  if (State::Worker* const self = State::this_worker) self->pool.set_excused(*self, excused);
}

bool Pool::set_lacking(bool lacking) {
  State::Worker* const self = State::this_worker;
  return self != nullptr && self->pool.set_lacking(*self, lacking);
}

void Pool::leave_crowd() {
  if (State::Worker* const self = State::this_worker) self->pool.leave_crowd(*self);
}

void Pool::note_result(Result result) {
  if (State::Worker* const self = State::this_worker) self->result = result;
}

}  // namespace jobmill::pool
