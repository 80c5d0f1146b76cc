// Makes jobs, and decides which of them have room. Every job passes through make() and, unless it
// is recovered from the store, through admit().
#pragma once

#include "parts/parts.hpp"

namespace jobmill::engine {

class Admission {
 public:
  Admission(Parts& parts, Serial first_serial) : parts_(parts), next_serial_(first_serial) {}

  // The job is in no table yet, and has no serial.
  JobPointer make(Lane& lane, const Job::Texts& texts, const Options& options);
  Job& add_new(JobPointer job);

  // Whether it may go in now, ahead of nobody who waits.
  bool has_room_at_once(Job& job);
  // Whether the first parked job of its lane may go in.
  bool has_room(Job& job);
  Error queue_full(const Lane& lane) const;

  void park(Job& job, std::optional<Duration> timeout);
  // Gives it its room, and has it stored if it is durable. An attached job is to be accepted next.
  void admit(Job& job, Change::Type type);

  // A callback or a schedule's run, as `origin` says. It never waits for room, since its parent
  // has, or the settings bound it.
  Job& spawn(UserId user, const Blueprint& blueprint, std::string_view args, History origin);

  static Route route_of(const Options& options) {
    return options.remote ? Route::kRemote : Route::kLocal;
  }
  static std::optional<WallTime> due_time(const Options& options, WallTime created);
  Serial next_serial() const { return next_serial_; }

 private:
  bool callbacks_have_room(const Job& job);

  Parts& parts_;
  Serial next_serial_;
};

}  // namespace jobmill::engine
