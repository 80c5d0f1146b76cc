// The thread primitives that the standard library lacks: a chosen stack size, a thread's usage,
// and a semaphore that does not spin, as the standard one does.
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include <atomic>
#include <mutex>

#include "base/clock.hpp"

namespace jobmill::pool {

// For the threads that are started from now on. It is 8 MiB at first, whatever `ulimit -s` says.
void set_stack_size(std::size_t bytes);

// Starts a joinable thread. Gives 0 or an errno.
int start_thread(void* (*body)(void*), void* argument);

// Of the calling thread, since its start.
struct Usage {
  Duration cpu{};
  long sleeps = 0;
  long faults = 0;
  Duration waited{};  // for a core. It takes much longer to ask for, and not every kernel tells.
};
Usage thread_usage(bool with_waits = false);

// Asks the kernel to give the calling thread a core soon after it wakes, in short slices, or else
// as usual. It gets no more time for that. Linux heeds it from 6.12 on.
void set_prompt(bool is_prompt);

// Passes time without a system call or a touch of shared memory.
void pause_for(Duration time);

// Tries for a moment before it sleeps: it is held for less time than a wake-up takes.
class BriefMutex {
 public:
  void lock() {
    if (!mutex_.try_lock()) lock_contended();
  }
  void unlock() { mutex_.unlock(); }

 private:
  void lock_contended();

  std::mutex mutex_;
  std::atomic<int> contenders_ = 0;
};

class Semaphore {
 public:
  Semaphore() { ::sem_init(&semaphore_, 0, 0); }
  Semaphore(const Semaphore&) = delete;
  Semaphore& operator=(const Semaphore&) = delete;
  ~Semaphore() { ::sem_destroy(&semaphore_); }

  void post() { ::sem_post(&semaphore_); }
  void wait();

 private:
  sem_t semaphore_{};
};

}  // namespace jobmill::pool
