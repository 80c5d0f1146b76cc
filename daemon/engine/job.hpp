// An unfinished job in memory. A million may be queued, so it is one small allocation with its
// text behind it, and whatever is rare lives in Details.
#pragma once

#include <boost/intrusive/list.hpp>
#include <boost/intrusive/splay_set.hpp>
#include <boost/smart_ptr/local_shared_ptr.hpp>
#include <list>
#include <map>

#include "engine/record.hpp"

namespace jobmill::engine {

class Client;
class Executor;
struct Job;
struct Lane;

// Where the job is kept. Clients see only its State.
enum class Phase : std::uint8_t {
  kParked,     // not accepted yet: waits for room
  kStoring,    // not accepted yet: waits for the disk
  kWaiting,    // for a time, for other jobs, or for its stuck attempt to end
  kQueued,     // in the queue that Job::queue names
  kSent,       // in a runner, started or not
  kFinishing,  // its outcome waits for the disk
};

enum class Stop : std::uint8_t { kNone, kCancel, kTimeout, kShutdown };

struct Input {
  std::string bytes;
  bool last = false;
  std::uint64_t receipt = 0;
  const Client* sender = nullptr;
};

using Timers = std::multimap<Instant, Job*>;
using DateTimers = std::multimap<WallTime, Job*>;

struct Details {
  History history;
  std::optional<Timers::iterator> timer;  // the phase says what it is for
  std::optional<DateTimers::iterator> date_timer;

  std::vector<Prerequisite> prerequisites;
  std::string given_prerequisites;  // a guest's, as JSON
  std::size_t unfinished_prerequisites = 0;
  std::vector<std::pair<Serial, std::size_t>> dependents;  // each with our place in its list

  WallTime queued_at;  // after it last waited
  std::optional<Instant> blocked_since;
  Duration time_blocked{};
  bool blocks_thread = false;
  std::uint64_t last_seq = 0;
  std::uint32_t suspicion = 0;
  bool may_be_pardoned = true;
  std::list<Input> input;
  bool wants_input = false;
};

// How a client knows the call that made a job.
struct CallTag {
  std::string_view id;  // JSON; empty for a notification
  std::uint32_t batch = 0;
};

namespace intrusive = boost::intrusive;
// For splay trees: jobs mostly come and go in order, which costs those no rebalancing.
using TreeHook = intrusive::bs_set_member_hook<intrusive::link_mode<intrusive::normal_link>>;
using ListHook = intrusive::list_member_hook<intrusive::link_mode<intrusive::normal_link>>;

// Counted without atomic instructions, which would take a twentieth of a small job's time.
using LocalOptions = boost::local_shared_ptr<const Options>;

class JobQueue;

struct Job {
  struct Deleter {
    void operator()(Job* job) const;
  };
  static std::unique_ptr<Job, Deleter> create(std::string_view name, const CallTag& call,
                                              std::string_view args);
  static void release_spare_memory();

  // The request_id if the caller chose it, or else empty.
  std::string_view name() const { return {text(), name_size}; }
  CallTag call() const { return {{text() + name_size, call_id_size}, batch}; }
  std::string_view args() const { return {text() + name_size + call_id_size, args_size}; }
  std::string request_id() const;

  bool accepted() const { return phase > Phase::kStoring; }
  Details& details();
  const History* history() const { return rare ? &rare->history : nullptr; }

  // Its weight against queue.max_bytes.
  std::size_t bytes() const;

  // Copies the arguments only if asked.
  Record record(bool with_args = true) const;

  Serial serial = 0;
  Lane* lane = nullptr;
  Client* client = nullptr;
  union {
    JobQueue* queue = nullptr;  // while parked or queued
    Executor* executor;         // while sent
  };
  LocalOptions options;
  std::unique_ptr<Details> rare;
  WallTime created;
  WallTime started;
  TreeHook table_hook;
  TreeHook queue_hook;
  ListHook client_hook;
  std::int32_t priority = 0;
  std::uint32_t slot = 0;
  std::uint32_t attempts = 0;
  std::uint32_t batch = 0;
  std::uint32_t args_size = 0;
  std::uint32_t options_bytes = 0;
  std::uint16_t call_id_size = 0;
  std::uint8_t name_size = 0;
  Phase phase = Phase::kParked;
  State state = State::kWaiting;
  Stop stop = Stop::kNone;
  bool durable : 1 = false;
  bool detaches : 1 = false;  // its client wants only to know that it is accepted
  bool reopened : 1 = false;
  bool observed : 1 = false;   // the Observer wants every event
  bool recovered : 1 = false;  // from a daemon that died
  bool awaits_go : 1 = false;
  bool start_stored : 1 = false;
  bool held : 1 = false;  // it has been told to hold its output
  bool output_seen : 1 = false;

 private:
  const char* text() const { return reinterpret_cast<const char*>(this + 1); }
};

using JobPointer = std::unique_ptr<Job, Job::Deleter>;

// Higher priority first, then first come. A job that is put back finds its old place.
class JobQueue {
 public:
  bool empty() const { return jobs_.empty(); }
  Job& front() { return *jobs_.begin(); }
  const Job& front() const { return *jobs_.begin(); }

  void push(Job& job) {
    job.queue = this;
    if (empty() || Order()(*jobs_.rbegin(), job)) {
      jobs_.push_back(job);
    } else {
      jobs_.insert(job);
    }
  }
  void remove(Job& job) { jobs_.erase(jobs_.iterator_to(job)); }

  // Visits the front, and the first job of each priority from the lowest up, within a bound.
  template <typename Visit>
  void for_each_oldest(Visit visit) {
    constexpr int kMostPriorities = 100;
    auto next = jobs_.end();
    for (int seen = 0; seen < kMostPriorities && next != jobs_.begin(); ++seen) {
      next = jobs_.lower_bound(std::prev(next)->priority, Order());
      visit(*next);
    }
    if (!empty()) visit(front());
  }

 private:
  struct Order {
    bool operator()(const Job& left, const Job& right) const {
      return left.priority != right.priority ? left.priority > right.priority
                                             : left.serial < right.serial;
    }
    bool operator()(const Job& job, std::int32_t priority) const { return job.priority > priority; }
    bool operator()(std::int32_t priority, const Job& job) const { return priority > job.priority; }
  };

  intrusive::splay_set<Job, intrusive::member_hook<Job, TreeHook, &Job::queue_hook>,
                       intrusive::compare<Order>, intrusive::constant_time_size<false>>
      jobs_;
};

using ClientJobs = intrusive::list<Job, intrusive::member_hook<Job, ListHook, &Job::client_hook>>;

// `failure` is its outcome's, if it has just failed.
bool matches(const Filter& filter, const Job& job, const Failure* failure = nullptr);

}  // namespace jobmill::engine
