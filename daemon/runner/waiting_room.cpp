#include "runner/waiting_room.hpp"

#include <sys/eventfd.h>

namespace jobmill::runner {

bool WaitingRoom::block_until(std::uint32_t slot, Instant deadline,
                              const std::function<bool()>& condition) {
  std::unique_lock lock(mutex_);
  return waiters_[slot].woken.wait_until(lock, deadline, condition);
}

bool WaitingRoom::suspend_unless(std::uint32_t slot, pool::Work& work, Instant until,
                                 const std::function<bool()>& condition) {
  const std::scoped_lock lock(mutex_);
  if (condition()) return false;
  Waiter& waiter = waiters_[slot];
  waiter.suspended = &work;
  waiter.timer = timers_.emplace_hint(timers_.end(), until, slot);
  if (waiter.timer == timers_.begin()) reschedule_();
  return true;
}

int WaitingRoom::wake_descriptor(std::uint32_t slot, const std::function<bool()>& cancelled) {
  const std::scoped_lock lock(mutex_);
  Waiter& waiter = waiters_[slot];
  if (!waiter.event) {
    // What came earlier had no descriptor to signal.
    const unsigned missed = waiter.input || cancelled() ? 1 : 0;
    waiter.event.reset(::eventfd(missed, EFD_CLOEXEC | EFD_NONBLOCK));
  }
  return waiter.event.get();
}

std::optional<WaitingRoom::Input> WaitingRoom::take_input(std::uint32_t slot) {
  const std::scoped_lock lock(mutex_);
  return std::exchange(waiters_[slot].input, std::nullopt);
}

WaitingRoom::Answer WaitingRoom::await_answer(std::uint32_t slot) {
  std::unique_lock lock(mutex_);
  Waiter& waiter = waiters_[slot];
  waiter.woken.wait(lock, [&waiter] { return waiter.answer.has_value(); });
  return *std::exchange(waiter.answer, std::nullopt);
}

void WaitingRoom::leave(std::uint32_t slot) {
  const std::scoped_lock lock(mutex_);
  waiters_.erase(slot);
}

void WaitingRoom::wake(std::uint32_t slot, std::vector<pool::Work*>& resumed) {
  const std::scoped_lock lock(mutex_);
  const auto found = waiters_.find(slot);
  if (found == waiters_.end()) return;
  signal(found->second);
  if (found->second.suspended != nullptr) resume(found->second, resumed);
}

void WaitingRoom::deliver(std::uint32_t slot, Input input) {
  const std::scoped_lock lock(mutex_);
  const auto found = waiters_.find(slot);
  if (found == waiters_.end()) return;
  found->second.input = std::move(input);
  signal(found->second);
}

// It may come before its job has begun to wait.
void WaitingRoom::deliver(std::uint32_t slot, Answer answer) {
  const std::scoped_lock lock(mutex_);
  Waiter& waiter = waiters_[slot];
  waiter.answer = std::move(answer);
  waiter.woken.notify_all();
}

bool WaitingRoom::has_suspended_work() {
  const std::scoped_lock lock(mutex_);
  return !timers_.empty();
}

Instant WaitingRoom::resume_due(std::vector<pool::Work*>& resumed) {
  const Instant now = Clock::now();
  const std::scoped_lock lock(mutex_);
  while (!timers_.empty() && timers_.begin()->first <= now) {
    resume(waiters_.at(timers_.begin()->second), resumed);
  }
  return timers_.empty() ? Instant::max() : timers_.begin()->first;
}

void WaitingRoom::signal(Waiter& waiter) {
  waiter.woken.notify_all();
  if (waiter.event) ::eventfd_write(waiter.event.get(), 1);
}

void WaitingRoom::resume(Waiter& waiter, std::vector<pool::Work*>& resumed) {
  timers_.erase(waiter.timer);
  resumed.push_back(std::exchange(waiter.suspended, nullptr));
}

}  // namespace jobmill::runner
