// Makes jobs, and decides which of them have room. Every job passes through make() and, unless it
// is recovered from the store, through admit().
#pragma once

#include "engine/run.hpp"
#include "parts/parts.hpp"

namespace jobmill::engine {

class Admission {
 public:
  Admission(Parts& parts, Serial first_serial) : parts_(parts), next_serial_(first_serial) {}

  // The job is in no table yet, and has no serial.
  JobPointer make(Lane& lane, const Job::Draft& draft, const Options& options) const;
  Job& add_new(JobPointer job);

  // Throws Error for a job that could never have room.
  void check_size(const Job& job) const;
  // The same for a job that has room, and is to become `changed`. It cannot wait for more.
  void check_growth(const Job& job, const Job& changed) const;
  // Whether it may go in now, ahead of nobody who waits.
  bool has_room_at_once(Job& job);
  // Whether the first parked job of its lane may go in.
  bool has_room(Job& job);
  Error lack_of_room(const Job& job);

  void park(Job& job, std::optional<Duration> timeout);
  // Gives it its room, and has it stored if it is durable. An attached job is to be accepted next.
  void admit(Job& job, Change::Type type);
  static void charge(Job& job);
  static void move_charges(Job& job);  // into its lane

  // These never wait for room. A schedule has one run at a time, and a callback's parent has
  // waited.
  Job& spawn_run(UserId user, const Blueprint& blueprint, const std::string& schedule);
  Job& spawn_callback(const Record& parent, const Blueprint& blueprint);
  // Likewise, since Spawning has seen to that. It throws as check_size(). An attached child is to
  // be accepted next.
  Job& spawn_child(const Job& parent, Task& task, const Child& child, Fingerprint print);

  static Route route_of(const Options& options) {
    return options.remote ? Route::kRemote : Route::kLocal;
  }
  static std::optional<WallTime> due_time(const Options& options, WallTime created);
  Serial next_serial() const { return next_serial_; }

 private:
  struct Shortage {
    Lack lack = Lack::kNothing;
    const Lane* lane = nullptr;
  };

  Lack lack_in(const Lane& lane, Amount wanted, Leeway leeway = Leeway::kNone) const;
  Shortage shortage_for(const Job& job);
  Job& spawn(UserId user, const Blueprint& blueprint, std::uint32_t args_apart_size, Story origin);
  void let_in(Job& job, Change::Type type);

  Parts& parts_;
  Serial next_serial_;
};

}  // namespace jobmill::engine
