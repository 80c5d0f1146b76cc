// A job as clients and the store see it: a copy that owns its text and can cross threads.
#pragma once

#include <string_view>

#include "base/fingerprint.hpp"
#include "base/units.hpp"
#include "engine/options.hpp"

namespace jobmill::engine {

using UserId = std::uint32_t;
// Names something that a job is given, so that the giver can hear when it has been dealt with.
using Receipt = std::uint64_t;

enum class State : std::uint8_t { kWaiting, kQueued, kRunning, kSucceeded, kFailed, kCancelled };
inline constexpr std::array<std::string_view, 6> kStateNames{"waiting",   "queued", "running",
                                                             "succeeded", "failed", "cancelled"};
inline constexpr std::array kStates{State::kWaiting,   State::kQueued, State::kRunning,
                                    State::kSucceeded, State::kFailed, State::kCancelled};
inline std::string_view name_of(State state) { return kStateNames[static_cast<int>(state)]; }
inline bool is_finished(State state) { return state >= State::kSucceeded; }

enum class Kind : std::uint8_t {
  kException,
  kCrash,
  kTimeout,
  kInterrupted,
  kDependency,
  kExit,
  kTooLarge,
  kExpired,
};
inline constexpr std::array<std::string_view, 8> kKindNames{
    "exception", "crash", "timeout", "interrupted", "dependency", "exit", "too_large", "expired"};
inline std::string_view name_of(Kind kind) { return kKindNames[static_cast<int>(kind)]; }

struct Failure {
  Kind kind = Kind::kException;
  std::string message;
  bool permanent = false;
  int exit_code = 0;
  int signal = 0;
  std::string backtrace;
  std::string prerequisite;
  std::uint32_t attempt = 0;
  std::uint8_t reruns = 0;  // of the job's attempts, those that followed an interruption for free
  std::string hint;
  std::optional<Duration> retry_after;  // in place of the backoff

  // Also puts it at the end of the message's first line.
  void set_hint(std::string_view text);
  std::size_t bytes() const;  // beside its own
};

// An attempt that failed. The epoch stands for a time that was not kept.
struct FailedAttempt {
  std::uint32_t attempt = 0;
  Kind kind = Kind::kException;
  std::string message;
  WallTime started;
  WallTime finished;
};

struct Outcome {
  State state = State::kCancelled;
  std::string_view value;            // JSON, if it succeeded
  const Failure* failure = nullptr;  // if it failed
};

struct Progress {
  double fraction = 0;
  std::string note;
};

// Why a run has ended while its attempt has not. The job then starts again from the top.
enum class Awaits : std::uint8_t { kNothing, kChildren, kRoom };
inline constexpr std::array<std::string_view, 3> kAwaitsNames{"", "children", "room"};

// Of a job's children, or of all its descendants.
struct Headcount {
  std::int64_t made = 0;
  std::int64_t succeeded = 0;
  std::int64_t failed = 0;
  std::int64_t cancelled = 0;

  std::int64_t& ended_as(State state) {
    if (state == State::kSucceeded) return succeeded;
    return state == State::kFailed ? failed : cancelled;
  }
  std::int64_t unfinished() const { return made - succeeded - failed - cancelled; }
  Headcount& operator+=(const Headcount& other);
};

struct Offspring {
  Headcount children;
  Headcount tree;
};

// The texts that a job gathers on its way. Most have none.
struct Story {
  std::optional<Failure> failure;     // the one it ended with
  std::vector<FailedAttempt> errors;  // the latest; the store may have earlier ones
  std::optional<Progress> progress;
  std::string parent;
  std::vector<std::string> callbacks;
  std::string schedule;  // whose chain it belongs to
  std::string host;
  std::optional<WallTime> retried;     // if its `expires` counts from then
  std::uint32_t checkpoint_bytes = 0;  // on disk
  std::uint16_t gathers = 0;           // how often its attempt has waited for children
  Awaits awaits = Awaits::kNothing;    // until its next run has started
  std::uint8_t reruns = 0;             // as in Failure; it stops at its largest value

  bool empty() const;
  std::size_t bytes() const;  // beside its own
};

inline constexpr std::size_t kErrorsKept = 20;

// What counts against a job for having been there when a runner died.
struct Suspicion {
  std::uint8_t points = 0;
  bool may_be_pardoned = true;
};

struct History : Story {
  std::optional<WallTime> due;
  std::uint32_t failures = 0;  // since it was last opened
  std::uint32_t daemon_deaths = 0;
  Suspicion suspicion;
  bool is_cancelled = false;  // it is to end as soon as it can
  std::optional<Offspring> offspring;
};

// A durable job's arguments that are longer are kept apart: on disk, in a row of their own.
inline constexpr std::size_t kLongestArgsInJob = 256;

struct Record {
  Serial serial = 0;
  UserId user = 0;
  State state = State::kWaiting;
  bool durable = true;
  std::uint32_t attempts = 0;
  WallTime created;
  WallTime started;  // the epoch stands for "not yet"
  WallTime finished;
  std::string task;
  std::string name;                   // the request_id, if the caller chose it
  std::string args;                   // empty if they have not been read
  std::uint32_t args_apart_size = 0;  // 0 unless they are kept apart
  std::string value;
  SharedOptions options;
  std::shared_ptr<const History> history;  // or null

  std::string request_id() const;
  Outcome outcome() const {
    return {state, value, history && history->failure ? &*history->failure : nullptr};
  }
};

inline constexpr std::size_t kMostPrerequisiteBytes = 256 * kMiB;  // of values, for one job

// A job that another waits for. All but the serial counts only once it has finished.
struct Prerequisite {
  Serial serial = 0;
  State state = State::kWaiting;
  std::uint32_t attempts = 0;
  std::shared_ptr<const std::string> value;  // or the error; only an attached job needs it
  std::size_t value_size = 0;
  std::size_t bytes_on_disk = 0;
};

std::string failure_json(const Failure& failure);

// Adds to a JSON list of outcomes, which lacks its closing bracket. `detail` is the value or the
// error, if there is one.
void append_outcome(std::string& list, std::string_view request_id, State state,
                    std::uint32_t attempts, std::string_view detail);
Failure values_too_large();
Failure outcomes_too_large();  // those of its children

// What a job has of the children that its earlier runs made.
struct StoredBrood {
  std::vector<Fingerprint> unmatched;  // those that its next run is expected to spawn again
  Serial last_child = 0;
  std::size_t outcome_bytes = 0;
};

// A job read from the store to be run.
struct StoredJob {
  Record record;
  std::vector<Prerequisite> prerequisites;
  std::uint64_t last_seq = 0;
  std::optional<StoredBrood> brood;
};

class GeneratedId {
 public:
  static constexpr std::size_t kSize = 15;
  static void write(Serial serial, char* text);

  explicit GeneratedId(Serial serial) { write(serial, text_.data()); }
  std::string_view view() const { return {text_.data(), text_.size()}; }

  // The serial, if the text has the form of a generated id.
  static std::optional<Serial> parse(std::string_view text);

 private:
  std::array<char, kSize> text_;
};

struct Filter {
  std::optional<std::string> task;
  std::optional<std::string> tag;
  std::optional<UserId> user;
  std::optional<Kind> error_kind;
  std::optional<WallTime> since;
  std::optional<WallTime> before;
  std::optional<WallTime> finished_since;
  std::optional<std::string> key;
  std::optional<std::string> parent;  // of a child or a callback
  std::uint8_t states = 0;            // a bit for each State; none set means all

  static std::uint8_t bit(State state) { return 1U << static_cast<unsigned>(state); }
  bool allows(State state) const { return states == 0 || (states & bit(state)) != 0; }
  bool operator==(const Filter&) const = default;

  // What a filter looks at, from a job in memory or from a row of the store.
  struct Facts {
    State state;
    UserId user;
    std::string_view task;
    std::string_view tag;
    std::optional<Kind> error_kind;
    WallTime created;
    WallTime finished;  // the epoch stands for "not yet"
    std::string_view key;
    std::string_view parent;
  };
  bool matches(const Facts& job) const;
};

}  // namespace jobmill::engine
