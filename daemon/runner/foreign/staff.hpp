// The interpreters of one runner: which of them takes a job, and how many there are.
//
// One interpreter computes on one core at most, however many threads it has. So jobs share a
// process while that has time for them, and a further one is started when jobs that the machine has
// room for find none.
#pragma once

#include <list>

#include "foreign/interpreter.hpp"
#include "pool/settings.hpp"

namespace jobmill::foreign {

// What a job asks of an interpreter.
struct Demand {
  Way way = Way::kThread;
  pool::Load load = 0;
  bool may_be_long = false;
};

class Staff {
 public:
  // The machine, as far as it bears on the number of processes.
  struct Bounds {
    std::uint32_t cores = 1;
    std::int64_t memory_allowance = pool::kPlenty;
    std::int64_t unclaimed_memory = pool::kPlenty;
  };

  Staff(Program program, std::function<void(const std::string&)> warn)
      : program_(std::move(program)), warn_(std::move(warn)) {}

  std::list<Interpreter>& all() { return all_; }
  Interpreter* find(pid_t pid);
  const std::string& last_change() const { return last_change_; }

  // Throws std::system_error.
  void start_first(Instant now) { all_.emplace_back(program_, now); }

  // Null if the job should wait.
  Interpreter* place_for(const Demand& demand, Instant now);
  void seat(Interpreter& place, Stint& stint);
  void note_unplaced(Way way) { pressure_for(way).is_felt = true; }

  // A further interpreter has said what it has, or has failed to load.
  void note_ready(Interpreter& interpreter, Instant now);
  void give_up_on(Interpreter& interpreter, const std::string& cause, Instant now);
  void note_lack_of_threads(Instant now);
  void note_end(Interpreter& interpreter);  // its process has been waited for

  // A job of this task has ended there.
  static void note_run(Interpreter& interpreter, std::uint32_t task);

  // Starts and dismisses processes and threads. Gives the time at which it next has something to
  // do unasked.
  Instant review(const pool::Settings& settings, const Bounds& bounds, Instant now);
  void set_most_threads(std::uint32_t count) { most_threads_ = count; }

  std::uint32_t threads() const;
  std::uint32_t idle_threads() const;
  std::size_t memory() const;
  std::size_t memory_of_largest() const;

 private:
  // How long jobs have lacked a process, less the time for which they have not.
  struct Pressure {
    bool is_felt = false;  // since the last review
    Duration built_up{};
  };

  Pressure& pressure_for(Way way) { return way == Way::kAlone ? for_alone_ : for_shared_; }
  bool takes_jobs(const Interpreter& interpreter) const;
  Interpreter* place_for_alone();
  std::uint32_t count(bool for_alone) const;
  bool can_grow(bool for_alone, Instant now) const;
  void grow(bool for_alone, std::string_view cause, Instant now);
  void follow_pressure(bool for_alone, Duration elapsed, Instant now);
  void measure(Instant now);
  Instant review_processes(const pool::Settings& settings, Instant now);
  Instant review_threads(const pool::Settings& settings, Instant now);
  Interpreter* with_longest_idle_thread();

  const Program program_;
  const std::function<void(const std::string&)> warn_;
  std::list<Interpreter> all_;
  Bounds bounds_;
  std::uint32_t most_threads_ = UINT32_MAX;
  Pressure for_shared_;
  Pressure for_alone_;
  Instant reviewed_at_;
  Instant measured_at_;
  Instant next_process_at_;  // after one has failed
  Instant next_thread_at_;
  std::string last_change_ = "started";
};

}  // namespace jobmill::foreign
