#include "runner/outbox.hpp"

#include <poll.h>

#include "pool/pool.hpp"

namespace jobmill::runner {

void Outbox::after_post(std::unique_lock<std::mutex>& lock) {
  has_frames_.store(true, std::memory_order_relaxed);
  const bool due = writer_.is_backed_up() || writer_.unpublished() >= kMostGathered ||
                   (!ticking_ && Clock::now() - last_write_ >= kLongestGathering);
  const bool needs_ticks = !due && !std::exchange(ticking_, true);
  deferred_ |= !due;
  lock.unlock();
  if (due) flush();
  if (needs_ticks) start_ticks_();
}

void Outbox::flush() {
  // More workers would not make the daemon read faster.
  pool::Pool::set_delegate(pool::Pool::kBusy);
  {
    const std::scoped_lock lock(flush_mutex_);
    pollfd bell{writer_.bell(), POLLIN, 0};
    while (!publish()) {
      ::poll(&bell, 1, -1);
      if (!writer_.answer_bell()) break;  // the main thread sees a closed link too
    }
  }
  pool::Pool::set_delegate(awaited_process);
}

// False if some frames still wait for room.
bool Outbox::publish() {
  std::unique_lock lock(gather_mutex_);
  has_frames_.store(false, std::memory_order_relaxed);
  last_write_ = Clock::now();
  if (const std::uint64_t credit = credit_(); credit != credit_sent()) {
    link::write_frame(writer_, link::Type::kCredit, 0, credit);
    credit_sent_.store(credit, std::memory_order_relaxed);
  }
  if (writer_.unpublished() == 0) return true;
  writer_.publish();
  const bool is_done = !writer_.is_backed_up();
  lock.unlock();
  writer_.wake_reader();
  return is_done;
}

bool Outbox::tick() {
  std::unique_lock lock(gather_mutex_);
  const bool again = ticking_ = std::exchange(deferred_, false);
  lock.unlock();
  if (has_frames()) flush();
  return again;
}

void Outbox::shrink() {
  const std::scoped_lock lock(gather_mutex_);
  writer_.shrink();
}

}  // namespace jobmill::runner
