// An unfinished job in memory. A million may be queued, so it is one small allocation with its
// text behind it. Whatever is rare lives in Details, and what concerns one attempt in its slot.
#pragma once

#include <boost/intrusive/list.hpp>
#include <boost/intrusive/splay_set.hpp>
#include <boost/smart_ptr/local_shared_ptr.hpp>
#include <list>
#include <map>
#include <variant>

#include "engine/ports.hpp"
#include "parts/ledger.hpp"

namespace jobmill::engine {

class JobQueue;
struct Lane;
struct Requester;

// Where the job is kept. Clients see only its State. Phases::transition() has the moves between.
enum class Phase : std::uint8_t {
  kNew,
  kParked,     // not accepted yet: waits for room
  kStoring,    // not accepted yet: has room, and waits for the disk
  kWaiting,    // for a time, for other jobs, or for its stuck attempt to end
  kQueued,     // in the queue that Job::queue names
  kSent,       // in an executor, started or not
  kFinishing,  // its outcome waits for the disk
  kGone,
};

// What a job's timer is for. It has at most one, which ends with its phase.
enum class Alarm : std::uint8_t { kAdmitTimeout, kDue, kTimeout, kKillGrace };

struct TimerEntry {
  Job* job;
  Alarm alarm;
};
using SteadyTimers = std::multimap<Instant, TimerEntry>;
using DateTimers = std::multimap<WallTime, TimerEntry>;

// A job's place among those that wait for each other. It belongs to Dependencies.
struct Links {
  struct Dependent {
    Serial serial;
    std::size_t place;  // of ours in its list
  };

  std::vector<Prerequisite> prerequisites;
  std::size_t unfinished = 0;
  std::size_t known_to_have_room = 0;  // of the first prerequisites
  std::vector<Dependent> dependents;
  std::string given_json;  // a guest's prerequisites
};

// It belongs to Blame.
struct Suspicion {
  std::uint32_t points = 0;
  bool may_be_pardoned = true;
};

struct Details {
  History history;
  std::variant<std::monostate, SteadyTimers::iterator, DateTimers::iterator> timer;
  Links links;
  Suspicion suspicion;
  std::list<Input> input;
  WallTime queued_at;  // after it last waited
  std::uint64_t last_seq = 0;

  bool is_reopened = false;
  bool is_cancelled = false;  // it is to end as soon as it can
  bool is_observed = false;
  bool output_was_seen = false;
};

namespace intrusive = boost::intrusive;
// For splay trees: jobs mostly come and go in order, which costs those no rebalancing.
using TreeHook = intrusive::bs_set_member_hook<intrusive::link_mode<intrusive::normal_link>>;
using ListHook = intrusive::list_member_hook<intrusive::link_mode<intrusive::normal_link>>;

// Counted without atomic instructions, which would take a twentieth of a small job's time.
using LocalOptions = boost::local_shared_ptr<const Options>;

struct Job {
  struct Deleter {
    void operator()(Job* job) const;
  };
  struct Texts {
    std::string_view name;
    CallTag call;
    std::string_view args;
  };

  // `other_bytes` is what it holds beside itself and its texts.
  static std::unique_ptr<Job, Deleter> create(const Texts& texts, std::size_t other_bytes);
  static void release_spare_memory();

  // The request_id if the caller chose it, or else empty.
  std::string_view name() const { return {text(), name_size}; }
  CallTag call() const { return {{text() + name_size, call_id_size}, batch}; }
  std::string_view args() const { return {text() + name_size + call_id_size, args_size}; }
  std::string request_id() const;

  bool is_durable() const { return tenure != Tenure::kAttached; }
  bool is_accepted() const { return phase > Phase::kStoring; }
  bool is_cancelled() const { return rare && rare->is_cancelled; }
  bool is_observed() const { return rare && rare->is_observed; }
  Details& details();
  Record record(bool with_args = true) const;

  Serial serial = 0;
  Lane* lane = nullptr;
  Requester* requester = nullptr;
  JobQueue* queue = nullptr;  // while parked or queued
  LocalOptions options;
  std::unique_ptr<Details> rare;
  WallTime created;
  WallTime started;

  TreeHook table_hook;
  TreeHook queue_hook;
  ListHook requester_hook;

  [[no_unique_address]] Charge charge;
  std::int32_t priority = 0;
  std::uint32_t attempts = 0;
  std::uint32_t slot = 0;     // while sent
  std::uint16_t station = 0;  // likewise
  Phase phase = Phase::kNew;
  State state = State::kWaiting;

  std::uint32_t batch = 0;
  std::uint32_t args_size = 0;
  std::uint16_t call_id_size = 0;
  std::uint8_t name_size = 0;
  Tenure tenure = Tenure::kAttached;

 private:
  explicit Job(std::size_t bytes) : charge(bytes) {}
  const char* text() const { return reinterpret_cast<const char*>(this + 1); }
};

using JobPointer = std::unique_ptr<Job, Job::Deleter>;

inline Job& job_of(JobView view) { return *view.job_; }

inline std::optional<JobView> view_of(Job* job) {
  return job != nullptr ? std::optional<JobView>(*job) : std::nullopt;
}

}  // namespace jobmill::engine
