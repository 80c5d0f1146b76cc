// The request queue: a lane for each user and task, the bounds on them, and whose turn it is.
#pragma once

#include <deque>

#include "base/units.hpp"
#include "engine/job.hpp"
#include "engine/meter.hpp"

namespace jobmill::engine {

struct QueueLimits {
  std::size_t capacity = 1'000'000;  // for each lane
  std::size_t max_bytes = kGiB;      // for all, and half of it for one

  bool operator==(const QueueLimits&) const = default;
};

struct TaskPolicy {
  Options defaults;
  std::size_t concurrency = SIZE_MAX;
  Duration interval{};  // between starts, from `rate`
  bool is_command = false;

  // Whose `cwd` its jobs run in. Many programs load code from their folder, so by default an
  // ordinary user does not get to choose a command's.
  enum class FolderOf { kAnyCaller, kOperators, kSettings };
  FolderOf folder_of = FolderOf::kAnyCaller;

  bool takes_callers_folder(bool is_operator) const {
    return folder_of == FolderOf::kAnyCaller || (folder_of == FolderOf::kOperators && is_operator);
  }
};

struct User {
  UserId id = 0;
  std::size_t blocked_workers = 0;  // in emit, by this user's clients
};

// The jobs that share a pool.
struct Plugin {
  std::string name;
  Executor* serving = nullptr;
  Executor* quarantine = nullptr;  // a second runner, for one suspect at a time
  std::vector<Lane*> lanes;
  std::map<UserId, std::uint64_t> turns;  // when each user was last served

  // What was sent last, to tell when a newcomer should get ahead of it.
  const Lane* last_lane = nullptr;
  std::int32_t last_priority = 0;
  bool out_of_order = false;
  Instant reorder_after;
};

struct Task {
  std::string name;
  TaskPolicy policy;
  Plugin* plugin = nullptr;  // null while no plugin has it
  std::uint32_t entry = 0;   // its place in the plugin
  bool paused = false;
  std::size_t in_runners = 0;
  std::size_t unstarted = 0;  // of those
  Instant next_start;
  std::vector<Lane*> lanes;
};

struct Lane {
  User* user = nullptr;
  Task* task = nullptr;
  bool in_cluster = false;
  Plugin* plugin = nullptr;
  std::uint64_t* user_turn = nullptr;
  std::uint64_t turn = 0;

  JobQueue ready;
  JobQueue suspects;
  JobQueue parked;
  std::size_t sent = 0;
  std::size_t held = 0;  // queued, but kept by a client or the store
  std::size_t unfinished = 0;
  std::size_t bytes = 0;
  LocalOptions last_options;

  // How many of its jobs are in each unfinished state, or have reached each other one.
  std::array<std::uint64_t, kStateNames.size()> counts{};
  Meter meter;
  std::string last_error;
};

enum class Holdup { kNone, kPaused, kConcurrency, kRate, kPlugin, kClient, kStorage, kQuarantine };

class RequestQueue {
 public:
  // Tasks, plugins and lanes are made on first use, and never move or go.
  Task& task(std::string_view name);
  Task* find_task(std::string_view name);
  Plugin& plugin(const std::string& name);
  Plugin& cluster() { return plugins_.front(); }
  Lane& lane(UserId user, Task& task, bool in_cluster);

  std::map<std::string, Task, std::less<>>& tasks() { return tasks_; }
  std::deque<Plugin>& plugins() { return plugins_; }
  std::deque<Lane>& lanes() { return lanes_; }

  // Moves the task, with its queued jobs, to another plugin or to none.
  static void assign(Task& task, Plugin* plugin, std::uint32_t entry);

  bool could_ever_hold(std::size_t bytes) const { return bytes <= limits.max_bytes / 2; }
  bool has_room(const Lane& lane, std::size_t bytes) const;
  void charge(const Job& job);
  void refund(const Job& job);
  std::size_t bytes() const { return bytes_ + shared_bytes; }

  Holdup holdup(const Lane& lane, Instant now) const;

  // Users take turns; for one user higher priority goes first, then tasks take turns.
  Lane* next_lane(Plugin& plugin, JobQueue Lane::* queue, Instant now) const;
  void take_turn(Lane& lane, Instant now);

  // A job may start well after it was sent, and the next must keep its distance from that.
  static void note_start(Task& task, Instant time);

  // When a rate limit next lets a queued job start.
  Instant next_rate_opening(Instant now) const;

  QueueLimits limits;
  std::size_t shared_bytes = 0;  // of the values that waiting jobs will read
  bool all_paused = false;

 private:
  static void attach(Lane& lane, Plugin* plugin);

  std::map<std::string, Task, std::less<>> tasks_;
  std::deque<Plugin> plugins_{1};
  std::map<UserId, User> users_;
  std::deque<Lane> lanes_;
  Task* last_found_ = nullptr;
  std::size_t bytes_ = 0;
  std::uint64_t turns_ = 0;
};

}  // namespace jobmill::engine
