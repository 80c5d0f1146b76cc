// The runner's writing end of the link. Frames from all workers are gathered and published in
// batches, and each batch tops up the daemon's credit for more jobs. With the ring full, a flush
// waits for room, since the daemon always reads.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "base/clock.hpp"
#include "link/ring.hpp"

namespace jobmill::runner {

// A task's forked child shares the ring but not the place in it, so its frames are dropped.
inline bool is_forked_child = false;

class Outbox {
 public:
  // `credit` gives the number of jobs that the daemon may have sent in all. `start_ticks` asks
  // for calls of tick() until it returns false.
  Outbox(link::Ring ring, std::function<std::uint64_t()> credit, std::function<void()> start_ticks)
      : credit_(std::move(credit)),
        start_ticks_(std::move(start_ticks)),
        writer_(ring, Descriptor(link::kWritingBellDescriptor)) {}

  // Publishes at once unless frames are coming fast. The frame then goes with a later one,
  // or with the next flush() or tick().
  template <typename... Parts>
  void post(link::Type type, std::uint32_t slot, const Parts&... parts) {
    if (is_forked_child) return;
    std::unique_lock lock(gather_mutex_);
    link::write_frame(writer_, type, slot, parts...);
    after_post(lock);
  }

  template <typename... Parts>
  void send(link::Type type, std::uint32_t slot, const Parts&... parts) {
    if (is_forked_child) return;
    {
      const std::scoped_lock lock(gather_mutex_);
      link::write_frame(writer_, type, slot, parts...);
    }
    flush();
  }

  void flush();
  bool tick();
  void shrink();

  bool has_frames() const { return has_frames_.load(std::memory_order_relaxed); }
  std::uint64_t credit_sent() const { return credit_sent_.load(std::memory_order_relaxed); }

 private:
  static constexpr Duration kLongestGathering = std::chrono::microseconds(100);
  static constexpr std::size_t kMostGathered = 16 * kKiB;

  void after_post(std::unique_lock<std::mutex>& lock);
  bool publish();

  const std::function<std::uint64_t()> credit_;
  const std::function<void()> start_ticks_;
  std::atomic<bool> has_frames_ = false;
  std::atomic<std::uint64_t> credit_sent_ = 0;

  std::mutex flush_mutex_;   // so that one thread at a time waits for room; it is taken first
  std::mutex gather_mutex_;  // guards the rest
  link::RingWriter writer_;
  Instant last_write_;
  bool ticking_ = false;
  bool deferred_ = false;
};

// The process that this worker's step waits for, as told to the pool.
inline thread_local pid_t awaited_process = 0;

}  // namespace jobmill::runner
