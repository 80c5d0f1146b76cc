#include "runner/outbox.hpp"

#include "base/descriptor.hpp"
#include "pool/pool.hpp"

namespace jobmill::runner {

void Outbox::after_post(std::unique_lock<std::mutex>& lock, bool is_large) {
  has_frames_.store(true, std::memory_order_relaxed);
  const bool due = is_large || gathered_.size() >= kMostGathered ||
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
    const std::scoped_lock write_lock(write_mutex_);
    {
      const std::scoped_lock gather_lock(gather_mutex_);
      std::swap(gathered_, writing_);
      has_frames_.store(false, std::memory_order_relaxed);
      last_write_ = Clock::now();
    }
    if (const std::uint64_t credit = credit_(); credit != credit_sent()) {
      link::write_frame(writing_, link::Type::kCredit, 0, credit);
      credit_sent_.store(credit, std::memory_order_relaxed);
    }
    write_all(link::kLinkDescriptor, writing_.view());  // the main thread sees a closed link
    writing_.clear();
  }
  pool::Pool::set_delegate(awaited_process);
}

bool Outbox::tick() {
  std::unique_lock lock(gather_mutex_);
  const bool again = ticking_ = std::exchange(deferred_, false);
  lock.unlock();
  if (has_frames()) flush();
  return again;
}

void Outbox::shrink() {
  const std::scoped_lock lock(write_mutex_, gather_mutex_);
  writing_.shrink();
  gathered_.shrink();
}

}  // namespace jobmill::runner
