// What passes between the engine and the store. Changes are committed a batch at a time, all or
// nothing.
#pragma once

#include "engine/record.hpp"

namespace jobmill::engine {

// Where a job is to resume, and which of its children the code before that point has made: all up
// to the last child, but for the unmatched ones.
struct Checkpoint {
  std::string data;  // JSON
  Serial last_child = 0;
  std::vector<Fingerprint> unmatched;

  std::size_t bytes() const { return data.size() + unmatched.size() * 3 * sizeof(Fingerprint); }
};

struct Change {
  enum class Type : std::uint8_t {
    kAccept,  // a new job, refused if the commit fails; so is kReopen
    kReopen,
    kSpawn,   // a callback, a child or a schedule's run, which waits for the disk instead
    kUpdate,  // state, attempts and history; the record has no arguments
    kAmend,   // the same, with the options, and with the arguments unless they stay apart as they
              // are
    kFinish,  // for an attached job nothing is written; it only waits for its callbacks
  };

  Type type;
  Record record;  // of its errors, those that the store may lack
  std::vector<Serial> prerequisites;

  // A new job's arguments, if they are kept apart. For a callback the store makes them, from those
  // in the record and from its parent, whose kFinish follows in the same batch.
  std::shared_ptr<const std::string> args_apart;
  Serial parent = 0;

  std::uint64_t start_number = 0;  // of an update that stores an attempt's start

  std::shared_ptr<const Checkpoint> checkpoint;  // of an update
  Fingerprint fingerprint = 0;                   // of a new child
  Receipt receipt = 0;                           // for the Observer, once it is on disk

  bool refusable() const { return type == Type::kAccept || type == Type::kReopen; }
  // About what it takes in memory, and no less than it adds to the store.
  std::size_t bytes() const;
};

// What a piece of output weighs beyond its data.
inline constexpr std::size_t kBytesPerOutput = 64;

struct StoredOutput {
  Serial serial = 0;
  std::uint64_t seq = 0;
  std::uint32_t attempt = 0;
  std::string data;  // JSON; empty for a gap, which stands for pieces up to this one
  UserId user = 0;

  std::size_t bytes() const { return data.size() + kBytesPerOutput; }
};

struct ScheduleMark {
  std::string name;
  WallTime handled_until;
  WallTime last_run;
  Serial last_job = 0;
  std::string rule;  // by which runs were due since then; empty once the schedule is removed
  std::optional<UserId> owner;  // who set it; nobody for one from the settings
  std::string definition;       // what the owner set, as JSON; empty where it has not changed
  std::string token;            // by which it was set, and whose limits bind its runs
};

// How many marks have gone to the journal, and how many of them are on disk.
struct MarkCounts {
  std::uint64_t added = 0;
  std::uint64_t stored = 0;
};

// What has been ordered for a task, and what it has used up of its rate.
struct TaskMark {
  std::string task;  // empty for all
  bool is_paused = false;
  WallTime last_start;
};

// What a key has used up of its rate. It may be forgotten from `next_start` on.
struct KeyMark {
  UserId user = 0;
  std::string task;
  std::string key;
  WallTime last_start;
  WallTime next_start;

  std::size_t bytes() const { return sizeof *this + task.size() + key.size() + kBytesPerOutput; }
};

// An access token, one of its sessions, the end of either, or the user that a token is.
struct TokenMark {
  enum class Type : std::uint8_t { kOwnUser, kToken, kSession, kRemoval };

  Type type = Type::kToken;
  std::string hash;
  std::string name;  // the token's
  std::uint8_t role = 0;
  UserId user = 0;
  std::string tasks;  // JSON
  WallTime created;
  WallTime expires;
};

struct Batch {
  std::vector<Change> changes;
  std::vector<StoredOutput> output;
  std::vector<ScheduleMark> marks;
  std::vector<TaskMark> task_marks;
  std::vector<KeyMark> key_marks;
  std::vector<TokenMark> token_marks;
  std::size_t bytes = 0;            // of changes, output and keys' marks
  std::size_t rewritten_bytes = 0;  // a guess at the pages with older rows that it changes

  // For each user, how much of those two is not for new jobs.
  std::vector<std::pair<UserId, std::size_t>> result_bytes;

  bool empty() const {
    return changes.empty() && output.empty() && marks.empty() && task_marks.empty() &&
           key_marks.empty() && token_marks.empty();
  }
};

// What a durable job needs from the store before it can be sent. The store fills in the rest.
struct Fetch {
  Serial serial = 0;
  UserId user = 0;
  std::uint64_t number = 0;
  bool wants_args = false;
  SharedOptions options;  // for its prerequisites' ids

  std::shared_ptr<const std::string> args;
  std::string prerequisites_json;
  std::size_t prerequisites_read = 0;
  std::optional<Failure> failure;  // if the job can never run
};

}  // namespace jobmill::engine
