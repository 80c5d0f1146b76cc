// What the engine is told about tasks, and what it tells of them.
#pragma once

#include <array>
#include <string>

#include "base/units.hpp"
#include "engine/meter.hpp"
#include "engine/record.hpp"
#include "engine/sizes.hpp"

namespace jobmill::engine {

// Users have shares of the last two. Ledger has the rule.
struct QueueLimits {
  std::size_t capacity = 1'000'000;  // for each lane
  std::size_t max_bytes = kGiB;
  std::size_t max_disk = SIZE_MAX;
  bool operator==(const QueueLimits&) const = default;
};

struct Limits {
  QueueLimits queue;
  Duration kill_grace = std::chrono::seconds(1);
  std::size_t max_output = 16 * kMiB;                 // stored for one job
  Duration longest_block = std::chrono::seconds(15);  // in a place that others wait for
  UserId own_user = 0;  // an operator like root, and the owner of the schedules' runs

  // So that nobody waits long for another's work: what one user adds to a commit, and how many
  // jobs one settle() wakes.
  std::size_t batch_bytes = 2 * kMiB;
  std::size_t steps_in_round = 1024;

  Duration outcome_lull{};  // how long an outcome that nobody waits for may stay off the disk
  Pages pages;              // it must not change once there are jobs
};

// Memory and disk.
struct Amount {
  std::size_t memory = 0;
  std::size_t disk = 0;

  Amount operator+(const Amount& other) const { return {memory + other.memory, disk + other.disk}; }
  bool operator==(const Amount&) const = default;
};

// Whether a job that is cut short through no fault of its own runs again.
enum class Rerun { kFreely, kWithRetry, kNever };

// The limits for each key, among one user's jobs of a task.
struct KeyPolicy {
  std::size_t concurrency = SIZE_MAX;
  Duration interval{};
  bool is_ordered = false;

  bool has_limits() const { return *this != KeyPolicy(); }
  bool operator==(const KeyPolicy&) const = default;
};

struct TaskPolicy {
  Options defaults;
  std::size_t concurrency = SIZE_MAX;
  Duration interval{};  // between starts, from `rate`
  KeyPolicy per_key;
  bool is_command = false;

  // Whose `cwd` its jobs run in. Many programs load code from their folder, so by default an
  // ordinary user does not get to choose a command's.
  enum class FolderOf { kAnyCaller, kOperators, kSettings };
  FolderOf folder_of = FolderOf::kAnyCaller;

  bool takes_callers_folder(bool is_operator) const {
    return folder_of == FolderOf::kAnyCaller || (folder_of == FolderOf::kOperators && is_operator);
  }

  Rerun rerun_of(const Options& options) const {
    if (options.rerun) return *options.rerun ? Rerun::kFreely : Rerun::kNever;
    return is_command ? Rerun::kWithRetry : Rerun::kFreely;
  }

  // Gives a new job what its caller left out. A command with no retry to use gets `rerun: false`,
  // so that it runs only once even if the next daemon's settings do not name it.
  void complete(Options& options) const {
    options.fill_from(defaults);
    if (rerun_of(options) == Rerun::kWithRetry && options.retries.value_or(0) == 0) {
      options.rerun = false;
    }
  }
};

struct TaskInfo {
  std::string name;
  TaskPolicy policy;
  bool is_served = false;   // some group of executors has it
  std::uint32_t entry = 0;  // its number there
};

// Where a job comes from and where it runs.
enum class Route : std::uint8_t {
  kLocal,
  kRemote,     // ours, and run wherever the executor for such jobs has it run
  kGuest,      // run here for another daemon, which keeps its record
  kReturning,  // a guest that is an attempt of one of our own remote jobs
};

inline bool is_guest(Route route) { return route == Route::kGuest || route == Route::kReturning; }

// Why a lane's queued jobs are not being sent.
enum class Holdup {
  kNone,
  kPaused,
  kConcurrency,
  kRate,
  kNoExecutor,
  kClient,
  kStorage,
  kShare,
  kQuarantine,
  kRestart,
  kStopping,
  kResource,
  kKey,
};

// How many jobs are in each unfinished state, or have reached each other one.
class StateCounts {
 public:
  std::uint64_t& operator[](State state) { return counts_[static_cast<std::size_t>(state)]; }
  std::uint64_t operator[](State state) const { return counts_[static_cast<std::size_t>(state)]; }

  StateCounts& operator+=(const StateCounts& other) {
    for (const State state : kStates) (*this)[state] += other[state];
    return *this;
  }

 private:
  std::array<std::uint64_t, kStates.size()> counts_{};
};

// A lane holds the jobs of one user, task and route.
struct LaneFigures {
  const TaskInfo* task = nullptr;
  UserId user = 0;
  Route route = Route::kLocal;
  StateCounts counts;
  std::size_t bytes = 0;
  std::size_t in_backoff = 0;
  std::uint64_t failed_attempts = 0;
  Meter::Reading recent;
  double total_latency = 0;
  Duration oldest_wait{};
  std::string last_error;
  Holdup holdup = Holdup::kNone;
};

struct KeyFigures {
  const TaskInfo* task = nullptr;
  UserId user = 0;
  std::string_view key;  // until the engine's next command
  std::size_t jobs = 0;  // unfinished
  bool is_held = false;  // some of them wait for the key's limits
};

struct KeyListing {
  std::vector<KeyFigures> keys;
  std::size_t count = 0;   // of all that match
  bool is_sample = false;  // there were too many to look at each
};

struct UserFigures {
  UserId user = 0;
  Amount held;
  std::size_t parked = 0;
};

struct ResourceFigures {
  std::string name;
  double total = 0;
  double in_use = 0;
};

// What a host needs to judge whether one more guest would start soon.
struct GuestLoad {
  bool is_open = false;  // the task is served and not paused, and no restart is awaited
  std::size_t sent = 0;
  Instant next_start;  // by its rate
};

}  // namespace jobmill::engine
