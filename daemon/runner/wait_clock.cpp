#include "runner/wait_clock.hpp"

#include <algorithm>

#include "base/processes.hpp"
#include "pool/pool.hpp"

namespace jobmill::runner {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;

void add_to(std::atomic<Duration>& sum, Duration more) {
  sum.store(sum.load(kRelaxed) + std::max(more, Duration::zero()), kRelaxed);
}

}  // namespace

void WaitClock::begin_attempt() {
  if (!is_needed()) return;
  waits_.for_pool.store({}, kRelaxed);
  waits_.for_pool_since.store({}, kRelaxed);
  waits_.for_cores.store({}, kRelaxed);
  waits_.seen_waiting.store({}, kRelaxed);
}

void WaitClock::take_worker() {
  if (!is_needed()) return;
  waits_.thread_had_waited.store(thread_has_waited(), kRelaxed);
  pool::Pool::set_wait_meter(waits_.seen_waiting);
  end_wait();
}

void WaitClock::leave_worker(Instant ready_at) {
  if (!is_needed()) return;
  add_to(waits_.for_cores, thread_has_waited() - waits_.thread_had_waited.load(kRelaxed));
  begin_wait(ready_at);
}

void WaitClock::begin_wait(Instant since) {
  if (is_needed()) waits_.for_pool_since.store(since, kRelaxed);
}

void WaitClock::end_wait() {
  if (!is_needed()) return;
  const Instant since = waits_.for_pool_since.load(kRelaxed);
  if (since == Instant()) return;
  add_to(waits_.for_pool, Clock::now() - since);
  waits_.for_pool_since.store({}, kRelaxed);
}

// To ask the kernel takes longer than a small job, so the answer may be a little old.
Duration WaitClock::thread_has_waited() const {
  constexpr int kPartsOfTimeout = 16;
  static thread_local Duration waited;
  static thread_local Instant read_at;
  const Instant now = coarse_now();
  if (read_at == Instant() || now - read_at > timeout_ / kPartsOfTimeout) {
    waited = time_waited_for_cores("/proc/thread-self");
    read_at = now;
  }
  return waited;
}

}  // namespace jobmill::runner
