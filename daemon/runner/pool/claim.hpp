// What a busy worker holds of the machine: at first a prediction, and later what was seen.
#pragma once

#include <optional>

#include "pool/backlog.hpp"

namespace jobmill::pool {

// On what ground a job has started.
enum class Ground : std::uint8_t {
  kBudget,
  kShort,  // it passed longer jobs, and should soon be gone
  kTrial,  // it passed them because nothing spoke against it yet, or it outranks them
};

enum class Activity : std::uint8_t {
  kRunnable,
  kHelped,  // blocked, while another thread works for it
  kBlocked,
  kLocked,  // blocked on a lock or a condition, with no time limit
};

inline bool is_runnable(Activity activity) { return activity <= Activity::kHelped; }

// One look at a busy worker.
struct Sight {
  Activity activity = Activity::kRunnable;
  bool has_delegate = false;
  std::optional<Amounts> family;       // what the programs that it waits for hold
  std::optional<std::int64_t> faults;  // of pages, since its job began
};

struct Claim {
  Line* line = nullptr;
  std::uint32_t seat = 0;
  std::int32_t priority = 0;
  Instant since;

  Load load = 0;
  Ground ground = Ground::kBudget;
  bool is_light = false;    // its worker will be back for more in microseconds
  bool is_hog = false;      // it keeps its load for long, so short work may pass
  bool has_rhythm = false;  // its load is the average of its kind, whatever it does now
  bool is_early = false;    // as Throttle::note_start() said
  bool is_lacking = false;  // the kernel has refused it a process or the like, and it waits
  Load declared_load = 0;
  std::int64_t declared_memory = 0;

  // From the monitor's looks.
  Instant seen_at;
  std::optional<bool> was_runnable;
  Duration computing{};
  Duration waiting{};  // for a core
  Duration asleep{};
  std::optional<Amounts> family;
  Amounts most_of_family{};
};

}  // namespace jobmill::pool
