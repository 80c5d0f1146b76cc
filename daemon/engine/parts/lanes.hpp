// Tasks, users, groups of executors, and a lane for the jobs of each user, task and route.
// All are made on first use, and never move or go.
#pragma once

#include <deque>
#include <functional>
#include <map>

#include "parts/job_queue.hpp"

namespace jobmill::engine {

struct Station;

// Guests take their turns as one more user, apart from the local jobs of the same uid.
struct User {
  UserId id = 0;
  std::size_t blocked_workers = 0;  // in emit, by this user's clients
};

struct Group {
  std::vector<Station*> stations;
  std::vector<Lane*> lanes;
  std::map<const User*, std::uint64_t> turns;  // when each user was last served
  bool is_closed = false;                      // by the shutdown, so none of its jobs will be sent

  // What was sent last, to tell when a newcomer should get ahead of it.
  const Lane* last_lane = nullptr;
  std::int32_t last_priority = 0;
  bool is_out_of_order = false;
  Instant reorder_after;
};

struct Task : TaskInfo {
  Group* group = nullptr;
  std::vector<Lane*> lanes;
  bool is_paused = false;

  // Of the jobs that count against its limits.
  std::size_t sent = 0;
  std::size_t unstarted = 0;
  Instant next_start;
};

struct Lane {
  Lane(User& owner, Task& of_task, Route way, Account& above)
      : user(owner), task(of_task), route(way), account(&above) {}

  User& user;
  Task& task;
  const Route route;
  Account account;  // its jobs that have room

  Group* group = nullptr;
  std::uint64_t* user_turn = nullptr;  // in that group
  std::uint64_t turn = 0;

  JobQueue parked;
  JobQueue ready;
  JobQueue suspects;
  std::size_t held = 0;  // queued, but kept back by a client or the store
  std::size_t sent = 0;
  LocalOptions last_options;

  StateCounts counts;
  Meter meter;
  std::string last_error;
};

class Lanes {
 public:
  explicit Lanes(Account& queue) : queue_(queue) {}

  Task& task(std::string_view name);
  Task* find_task(std::string_view name);
  Group& add_group() { return groups_.emplace_back(); }
  Lane& lane(UserId user, Task& task, Route route);

  void set_policies(std::function<TaskPolicy(std::string_view)> policy_of);
  // Moves the task, with its queued jobs, to another group or to none.
  static void assign(Task& task, Group* group, std::uint32_t entry);
  void assign_remote(Group& group);

  std::deque<Lane>& all() { return lanes_; }
  const std::deque<Lane>& all() const { return lanes_; }
  std::deque<Group>& groups() { return groups_; }
  std::vector<UserId> users() const;

  template <typename Visit>
  void for_each_task(Visit visit) {
    for (auto& [name, task] : tasks_) visit(task);
  }

 private:
  static void attach(Lane& lane, Group* group);

  Account& queue_;
  std::function<TaskPolicy(std::string_view)> policy_of_;
  std::map<std::string, Task, std::less<>> tasks_;
  Task* last_found_ = nullptr;
  std::deque<Group> groups_;
  Group* remote_ = nullptr;
  std::map<std::pair<UserId, bool>, User> users_;  // by uid, and whether they are guests
  std::deque<Lane> lanes_;
};

}  // namespace jobmill::engine
