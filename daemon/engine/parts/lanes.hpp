// Tasks, users, groups of executors, and a lane for the jobs of each user, task and route.
// All are made on first use, and never move or go.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <tuple>

#include "parts/key.hpp"
#include "parts/lines.hpp"

namespace jobmill::engine {

struct Station;

// Guests take their turns as one more user, apart from the local jobs of the same uid.
struct User {
  User(UserId uid, Account& above) : id(uid), account(&above) {}

  const UserId id;
  Account account;
  // These two are not in the ledger, and only say how much of the account is of their kind.
  Account cargo;
  Account results;  // values that are kept for dependents, and callbacks' arguments

  // Of its jobs that have room. A consumer is a callback, or a dependent that waits for no job.
  std::size_t jobs = 0;
  std::size_t consumers = 0;

  std::size_t blocked_workers = 0;  // in emit, by this user's clients
  std::set<Serial> awaiting_room;   // jobs whose runs have ended, since their children had none
  bool has_much_unstored = false;
  bool store_is_behind = false;  // for that reason, or because it cannot write
};

// A user's place in a group.
struct Seat {
  struct Bid {
    std::tuple<std::int64_t, std::uint64_t, Serial> rank;  // the least goes first
    Lane* lane;
  };

  std::uint64_t turn = 0;  // when it was last served
  std::vector<Bid> bids;   // they belong to Rota
};

struct Group {
  std::vector<Station*> stations;
  std::vector<Lane*> busy;  // its lanes that have queued jobs, and some that had
  std::map<const User*, Seat> seats;
  bool is_closed = false;  // by the shutdown, so none of its jobs will be sent

  // What was sent last, to tell when a newcomer should get ahead of it.
  const Lane* last_lane = nullptr;
  std::int32_t last_priority = 0;
  bool is_out_of_order = false;
  Instant reorder_after;
};

struct Task : TaskInfo, Pace {
  Group* group = nullptr;
  std::map<std::pair<UserId, Route>, Lane*> lanes;
  bool is_paused = false;
  WallTime last_start;  // only where the rate is slow enough to outlast a restart
};

// A lane's jobs in one executor.
struct Presence {
  std::uint32_t jobs = 0;
  std::uint32_t beyond_credit = 0;  // of those, the ones sent without credit and not yet started
};

struct Lane {
  Lane(User& owner, Task& of_task, Route way)
      : user(owner), task(of_task), route(way), account(&owner.account), ahead(&owner.cargo) {}

  // The first of the queued jobs that are neither suspects nor kept back. Null if there is none.
  Job* first();
  // Gives a job its round: the one after its key's last, but none that has passed.
  void give_round(Job& job);

  // Whether a queued job waits for more than its turn and its share of resources.
  bool keeps_back(const Job& job) const;

  // Has it listed in its group.
  void note_busy() {
    if (is_listed_as_busy || group == nullptr) return;
    is_listed_as_busy = true;
    group->busy.push_back(this);
  }

  User& user;
  Task& task;
  const Route route;
  Pages pages;      // by which its jobs are charged for the disk
  Account account;  // its jobs that have room, and their options
  Account ahead;    // the cargo of its queued jobs
  KeptOptions* last_options = nullptr;
  KeySet keys;

  Group* group = nullptr;
  Seat* seat = nullptr;  // in that group
  std::uint64_t turn = 0;
  std::int32_t last_priority = 0;  // of the job that it sent last
  Round last_sent_round = 0;
  Round last_keyless_round = 0;
  bool was_limited = false;  // by a pause, `concurrency` or `rate`, as the last round ended
  bool is_listed_as_busy = false;
  bool is_listed_as_full = false;

  JobQueue parked;
  // A queued job is in one of these, in a line, in its key's, or in that of a client who does
  // not read.
  JobQueue attached;  // and without callbacks, so that it needs the store for nothing
  JobQueue whole;     // any other that needs no cargo
  JobQueue unfetched;
  JobQueue fetching;
  JobQueue fetched;
  JobQueue suspects;
  JobQueue deferred;  // it would add to a share that is overdrawn
  JobQueue until_restart;
  JobQueue unmeetable;  // it needs more than there now is
  Lines lines;

  std::size_t jobs = 0;        // that have room
  std::size_t keyed_jobs = 0;  // of those
  std::size_t parked_count = 0;
  std::size_t queued = 0;
  std::size_t held = 0;         // of those, the ones that are in their client's queue
  std::size_t held_by_key = 0;  // and in their key's
  std::size_t sent = 0;
  std::size_t in_backoff = 0;
  std::vector<Presence> presences;  // by the executor's number; they belong to Station

  StateCounts counts;
  std::uint64_t failed_attempts = 0;
  Meter meter;
  std::string last_error;

  std::vector<JobQueue*> queues();  // but for those of keys and clients

 private:
  Round current_round(std::int32_t priority);
};

class Lanes {
 public:
  explicit Lanes(Ledger& ledger) : ledger_(ledger) {}

  void set_pages(Pages pages) { pages_ = pages; }

  Task& task(std::string_view name);
  Task* find_task(std::string_view name);
  Group& add_group() { return groups_.emplace_back(); }
  User& user(UserId id, Route route);
  Lane& lane(UserId id, Task& task, Route route);

  // Gives the tasks whose `per_key` has changed.
  std::vector<Task*> set_policies(std::function<TaskPolicy(std::string_view)> policy_of);
  // Moves the task, with its queued jobs, to another group or to none.
  static void assign(Task& task, Group* group, std::uint32_t entry);
  void assign_remote(Group& group);

  std::deque<Lane>& all() { return lanes_; }
  const std::deque<Lane>& all() const { return lanes_; }
  std::deque<Group>& groups() { return groups_; }
  // Those that have parked jobs, and some that had.
  std::vector<Lane*>& full() { return full_; }
  // Those that have lines.
  std::vector<Lane*>& needy() { return needy_; }

  template <typename Visit>
  void for_each_user(Visit visit) {
    for (auto& [key, user] : users_) visit(user);
  }

  template <typename Visit>
  void for_each_task(Visit visit) {
    for (auto& [name, task] : tasks_) visit(task);
  }

 private:
  static void attach(Lane& lane, Group* group);

  Ledger& ledger_;
  Pages pages_;
  std::function<TaskPolicy(std::string_view)> policy_of_;
  std::map<std::string, Task, std::less<>> tasks_;
  Task* last_found_ = nullptr;
  std::deque<Group> groups_;
  Group* remote_ = nullptr;
  std::map<std::pair<UserId, bool>, User> users_;  // by uid, and whether they are guests
  std::deque<Lane> lanes_;
  std::vector<Lane*> full_;
  std::vector<Lane*> needy_;
};

}  // namespace jobmill::engine
