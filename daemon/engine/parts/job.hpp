// An unfinished job in memory. A million may be queued, so it is one small allocation with its
// text behind it. One that waits for a time or has failed gains Details, and whatever is large is
// in their Extras. What concerns one attempt is in its slot.
#pragma once

#include <bit>
#include <boost/intrusive/set.hpp>
#include <boost/intrusive/splay_set.hpp>

#include "parts/extras.hpp"
#include "parts/kept_options.hpp"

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
enum class Alarm : std::uint8_t {
  kNone,
  kAdmitTimeout,
  kDelay,
  kDate,
  kBackoff,
  kExpiry,
  kTimeout,
  kKillGrace,
};

// Keys take turns by giving their jobs one round after another, since a queue is in order of round.
// The jobs without a key count as one more key. The numbers wrap around.
using Round = std::uint32_t;
inline bool is_earlier(Round round, Round other) {
  return static_cast<std::int32_t>(round - other) < 0;
}

// For splay trees: jobs mostly come and go in order, which costs those no rebalancing.
using NormalLink = intrusive::link_mode<intrusive::normal_link>;
using TreeHook = intrusive::bs_set_member_hook<NormalLink>;
using ListHook = intrusive::list_member_hook<NormalLink>;
using TimerHook = intrusive::set_member_hook<NormalLink, intrusive::optimize_size<true>>;

// Appending alone would make such a tree a list, and the first search in a backlog would walk all
// of it. So at each round number, one searches for the serial as far back as that number is round,
// which folds the list up as a binary counter would. This gives that serial, or 0.
inline Serial serial_to_fold_at(Serial last, Serial appended) {
  constexpr Serial kShortestFold = 8192;
  if ((last ^ appended) < kShortestFold) return 0;
  const Serial stride = std::bit_floor(last ^ appended);
  return appended - appended % stride - stride;
}

struct Details {
  explicit Details(Job& owner) : job(&owner) {}

  // Whether they are there only to carry the job's cargo.
  bool are_only_for_cargo() const;

  Job* job;
  std::unique_ptr<Extras> extras;

  // These two and `alarm` belong to Timers.
  TimerHook timer_hook;
  std::int64_t timer_ticks = 0;

  // While the job's state is `waiting`, when it is due. Afterwards, when that wait ended. The epoch
  // stands for none.
  WallTime ready_at;
  std::uint64_t last_seq = 0;
  std::uint32_t failures = 0;  // since it was last opened
  std::uint8_t daemon_deaths = 0;
  Suspicion suspicion;
  Alarm alarm = Alarm::kNone;
};

struct Job {
  struct Deleter {
    void operator()(Job* job) const;
  };
  struct Draft {
    std::string_view name;
    CallTag call;
    Tenure tenure = Tenure::kDurable;
    std::string_view args;
    std::uint32_t args_apart_size = 0;  // for arguments that are only on disk
  };

  static std::unique_ptr<Job, Deleter> create(Lane& lane, const Draft& draft,
                                              const Options& options);
  static void release_spare_memory();

  // The request_id if the caller chose it, or else empty.
  std::string_view name() const { return {text(), name_size}; }
  CallTag call() const;
  std::string_view args() const;
  std::string request_id() const;

  Key* key() const { return options.kept().key.get(); }
  Family* family() const { return options.kept().family.get(); }  // of which it is a child
  bool is_durable() const { return tenure != Tenure::kAttached; }
  bool is_accepted() const { return phase > Phase::kStoring; }
  bool is_callback() const { return story() != nullptr && !story()->parent.empty(); }
  bool writes_to_store() const { return is_durable() || options->has_callbacks(); }
  bool is_being_amended() const {
    return find_extras() != nullptr && rare->extras->unstored_amendments > 0;
  }

  // No attempt starts from then on. The greatest time stands for never.
  WallTime expiry() const { return can_expire() ? given_expiry() : WallTime::max(); }
  bool can_expire() const { return options->expires && awaits() == Awaits::kNothing; }
  // Unless this is nothing, its next run goes on with its last attempt.
  Awaits awaits() const { return story() != nullptr ? story()->awaits : Awaits::kNothing; }

  // These two make what is not there yet.
  Details& details();
  Extras& extras();
  // These give null instead.
  Extras* find_extras() const { return rare ? rare->extras.get() : nullptr; }
  Story* story() const { return find_extras() != nullptr ? &rare->extras->story : nullptr; }
  Cargo* cargo() const;
  Brood* brood() const { return find_extras() != nullptr ? rare->extras->brood.get() : nullptr; }
  Verdict* verdict() const {
    return find_extras() != nullptr ? rare->extras->verdict.get() : nullptr;
  }

  // What it holds, with room for what its options will make it hold.
  Amount footprint() const;
  // Call this after changing what is in its Extras. Those that are empty go.
  void recharge();

  Record record(bool with_args = true) const;
  void restore(const History& history);
  // A job's options and arguments never change. One that is made with others takes its place.
  void take_over(Job& old);

  Serial serial = 0;
  Lane* const lane;
  Requester* requester = nullptr;
  JobQueue* queue = nullptr;  // while parked or queued
  const OptionsPointer options;
  std::unique_ptr<Details> rare;
  WallTime created;
  WallTime started;

  TreeHook table_hook;
  TreeHook queue_hook;
  ListHook requester_hook;

  Charge charge;
  std::int32_t priority = 0;
  std::uint32_t attempts = 0;
  std::uint32_t slot = 0;     // while sent
  std::uint16_t station = 0;  // likewise
  Phase phase = Phase::kNew;
  State state = State::kWaiting;

  Round round = 0;
  std::uint32_t args_size = 0;
  std::uint16_t call_id_size = 0;
  std::uint8_t name_size = 0;
  Tenure tenure = Tenure::kAttached;
  bool args_are_apart = false;
  bool is_cancelled = false;  // it is to end as soon as it can
  bool is_observed = false;
  bool is_reopened : 1 = false;
  bool is_in_batch : 1 = false;  // whose number follows its call's id

 private:
  Job(Lane& of_lane, const Options& given);

  const char* text() const { return reinterpret_cast<const char*>(this + 1); }
  std::size_t bytes_before_args() const {
    return name_size + call_id_size + (is_in_batch ? sizeof(CallTag::batch) : 0);
  }
  WallTime given_expiry() const;
  std::size_t own_bytes() const;
  std::shared_ptr<History> history() const;
};

// Each step up in these is 16 MiB more for a million waiting jobs.
static_assert(sizeof(Job) <= 176 && sizeof(Details) <= 72);

using JobPointer = std::unique_ptr<Job, Job::Deleter>;

inline Job& job_of(JobView view) { return *view.job_; }

inline std::optional<JobView> view_of(Job* job) {
  return job != nullptr ? std::optional<JobView>(*job) : std::nullopt;
}

}  // namespace jobmill::engine
