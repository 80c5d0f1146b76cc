// An adaptive thread pool: about one runnable worker a core, and many where work blocks.
// Every method may be called from any thread, also from a hook or from inside Work::run().
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "pool/cores.hpp"
#include "pool/settings.hpp"
#include "pool/threads.hpp"

namespace jobmill::pool {

// One step of a job. The pool does not own it, and never touches it once run() has been called.
class Work {
 public:
  virtual void run() noexcept = 0;

  // A small index. The pool learns how each kind behaves; in a runner it stands for the task.
  std::uint32_t kind = 0;

 protected:
  ~Work() = default;
};

// How a pool's owner takes part. Hooks run on workers, with no lock of the pool held.
class Hooks {
 public:
  virtual void worker_started() {}
  virtual void worker_stopping() {}

  // A worker found nothing queued. It calls this at least once before it parks, and again and
  // again while it spins, so that the owner can fetch and submit() work with no thread woken.
  virtual void poll() {}

  // A worker has polled for the last time and is about to sleep.
  virtual void parking() {}

 protected:
  ~Hooks() = default;
};

// What the pool asks of the machine, so that a test can stand in for it.
struct Machine {
  std::uint32_t (*count_cores)() = usable_cores;
  int (*start_worker)(void* (*body)(void*), void* argument) = start_thread;
};

class Pool {
 public:
  Pool(const Settings& settings, Hooks& hooks, const Machine& machine = {});
  ~Pool();  // runs what is queued, then joins the workers

  // Work starts in the order given, except that short kinds may pass long computing ones.
  void submit(std::span<Work* const> work);

  // Takes back the queued work that passes the test, which must not call the pool.
  std::vector<Work*> withdraw(const std::function<bool(const Work&)>& test);

  // Cheap. The pieces of work that have not started, and how many of them the pool would like
  // to hold so as not to run dry: a few for long work, thousands for light work.
  std::size_t waiting() const;
  std::size_t lookahead() const;

  // Threads up to a raised floor exist on return. Those above a lowered ceiling leave as soon as
  // they finish what they are running.
  void configure(const Settings& settings);
  Report report() const;

  // The rest describe the calling worker, and hold until undone or until its Work::run() returns.

  // It waits for this process, and counts as running while that or a descendant is runnable.
  // kBusy counts it as running whatever it does. Zero undoes either.
  static constexpr pid_t kBusy = -1;
  static void set_delegate(pid_t process);

  // It waits for something outside, maybe for ever: replace it, even above max_threads.
  static void set_excused(bool excused);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace jobmill::pool
