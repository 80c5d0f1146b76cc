// An adaptive thread pool: about one runnable worker a core, and many where work blocks.
// Every method may be called from any thread, also from a hook or from inside Work::run().
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "pool/limits.hpp"
#include "pool/report.hpp"
#include "pool/settings.hpp"
#include "pool/threads.hpp"
#include "pool/work.hpp"

namespace jobmill::pool {

class Board;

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

  // These two run on the monitor. The first says that Pool::is_held() or is_stalled() has changed.
  virtual void state_changed() {}
  virtual bool has_suspended_work() { return false; }

 protected:
  ~Hooks() = default;
};

// What the pool asks of the machine, so that a test can stand in for it.
struct Machine {
  std::uint32_t (*count_cores)() = usable_cores;
  Supply (*count_supply)() = read_supply;
  int (*start_worker)(void* (*body)(void*), void* argument) = start_thread;

  // Where it meets the other pools, if there are any.
  const Board* board = nullptr;
  std::uint32_t row = 0;
};

class Pool {
 public:
  Pool(const Settings& settings, Hooks& hooks, const Machine& machine = {});
  ~Pool();  // runs what is queued, then joins the workers

  // Light work starts in the order given. For the rest, seats take turns and then priority counts,
  // and work that cannot start is passed.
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
  std::vector<KindReport> report_kinds() const;  // those that have been seen

  // Cheap. Whether it holds work that must wait while other work could start, and whether that
  // has waited for long behind workers that are all blocked.
  bool is_held() const;
  bool is_stalled() const;

  // The process has given memory back, which the other pools should know.
  void measure_again();

  // The rest describe the calling worker, and hold until undone or until its Work::run() returns.

  // It waits for this process, and counts as running while that or a descendant is runnable.
  // kBusy counts it as running whatever it does. Zero undoes either.
  static constexpr pid_t kBusy = -1;
  static void set_delegate(pid_t process);

  // The monitor adds to this its estimate of the work's waits for a core, which also covers those
  // of its threads and programs. The meter must outlast the pool.
  static void set_wait_meter(std::atomic<Duration>& meter);

  // It waits for something outside, maybe for ever: replace it, even above max_threads.
  static void set_excused(bool excused);

  // The kernel has refused it a process or the like, and it waits to try again. No more work
  // starts meanwhile. Gives whether other jobs run, whose end may mend that.
  static bool set_lacking(bool lacking);

  // It must have its usual priority from here on, as when it takes locks that others wait for. In a
  // crowd it is made nicer, and may lose its core for long.
  static void leave_crowd();

  // How its work has ended, if not well. A failure may come from crowding, and work that was void
  // teaches nothing.
  enum class Result : std::uint8_t { kDone, kFailed, kVoid };
  static void note_result(Result result);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace jobmill::pool
