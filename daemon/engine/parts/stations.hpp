// The engine's side of the executors: which attempt is in which slot.
#pragma once

#include <map>

#include "engine/handles.hpp"
#include "parts/lanes.hpp"

namespace jobmill::engine {

enum class Stop : std::uint8_t { kNone, kCancel, kTimeout, kShutdown, kStalled };

// A slot stays in use until the executor reports its end, also once the job has left it.
struct Attempt {
  Job* job = nullptr;
  Serial stuck = 0;  // the job that was abandoned here
  std::uint64_t run_number = 0;
  Awaits resumed_from = Awaits::kNothing;  // once it has started
  bool in_use = false;
  std::unique_ptr<Share> share;  // until the job's code can no longer run here

  Stop stop = Stop::kNone;
  bool is_held = false;  // it has been told to hold its output
  bool awaits_go = false;
  bool wants_input = false;
  bool is_beyond_credit = false;  // and has not started

  Instant started;                 // once its job is running
  std::uint64_t start_number = 0;  // once that is in the journal

  // While its output is held, its timeout stands still.
  bool blocks_thread = false;
  Instant blocked_since = Instant::max();
  Duration time_blocked{};

  bool is_blocked() const { return blocked_since != Instant::max(); }
  Duration blocked_for(Instant now) const {
    return time_blocked + (now - std::min(blocked_since, now));
  }
};

struct Station {
  Station(Executor& port, const Abilities& can, Group& in_group)
      : executor(port), abilities(can), group(in_group) {}

  Attempt& occupy(Job& job);
  void leave(std::uint32_t slot);  // the job does, and the slot stays in use
  void free(std::uint32_t slot);
  void forget_slots();

  // A job that is sent beyond the credit counts as such until it starts or leaves.
  void set_beyond_credit(std::uint32_t slot, bool is_beyond);
  std::size_t beyond_credit() const { return beyond_credit_; }
  Presence presence_of(const Lane& lane) const {
    return *number < lane.presences.size() ? lane.presences[*number] : Presence();
  }

  Attempt& operator[](std::uint32_t slot) { return slots_[slot]; }
  Job* job_in(std::uint32_t slot) const {
    return slot < slots_.size() ? slots_[slot].job : nullptr;
  }
  bool in_use(std::uint32_t slot) const { return slot < slots_.size() && slots_[slot].in_use; }
  std::size_t job_count() const { return job_count_; }
  std::size_t slot_count() const { return slots_.size(); }
  std::size_t slots_in_use() const { return slots_.size() - free_slots_.size(); }

  // `visit` may take the job out.
  template <typename Visit>
  void for_each_job(Visit&& visit) {
    for (std::uint32_t slot = 0; slot < slots_.size() && job_count_ > 0; ++slot) {
      if (Job* job = slots_[slot].job) visit(*job);
    }
  }

  Executor& executor;
  const Abilities abilities;
  Group& group;
  Role role = Role::kNone;
  std::optional<std::uint16_t> number;  // while it is among the Stations
  std::uint64_t ended_since_reorder = 0;

 private:
  std::vector<Attempt> slots_;
  std::vector<std::uint32_t> free_slots_;
  std::size_t job_count_ = 0;
  std::size_t beyond_credit_ = 0;
};

class Stations {
 public:
  struct Stuck {
    Task* task = nullptr;
    KeyPointer key;
  };

  void add(Station& station);
  void remove(Station& station);

  // For a job in Phase::kSent.
  Station& station_of(const Job& job) const { return *by_number_[job.station]; }
  Attempt& attempt_of(const Job& job) const { return station_of(job)[job.slot]; }

  template <typename Visit>
  void for_each_sent_job(Visit&& visit) const {
    for (Station* station : by_number_) {
      if (station != nullptr) station->for_each_job(visit);
    }
  }

  const std::vector<Station*>& with_holes() const { return by_number_; }

  // An abandoned attempt still runs. So it keeps its share, counts against the limits of its task
  // and its key, and its job gets no other, until it is released.
  void note_stuck(const Job& job);
  std::optional<Stuck> release_stuck(Serial job);
  bool is_stuck(const Job& job) const { return !stuck_.empty() && stuck_.contains(job.serial); }
  const std::map<Serial, Stuck>& stuck() const { return stuck_; }

 private:
  std::vector<Station*> by_number_;  // with holes
  std::map<Serial, Stuck> stuck_;
};

}  // namespace jobmill::engine
