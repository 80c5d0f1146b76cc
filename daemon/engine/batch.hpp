// Changes that wait for the disk. They are committed a batch at a time, all or nothing.
#pragma once

#include "engine/record.hpp"

namespace jobmill::engine {

struct Change {
  enum class Type : std::uint8_t {
    kAccept,  // a new job, refused if the commit fails; so is kReopen
    kReopen,
    kSpawn,   // a callback or a schedule's run, which waits for the disk instead
    kUpdate,  // state, attempts and history; the record has no arguments
    kFinish,  // for an attached job nothing is written; it only waits for its callbacks
  };

  Type type;
  Record record;
  std::vector<Serial> prerequisites;

  bool refusable() const { return type == Type::kAccept || type == Type::kReopen; }
};

// What a piece of output weighs beyond its data.
inline constexpr std::size_t kBytesPerOutput = 64;

struct StoredOutput {
  Serial serial = 0;
  std::uint64_t seq = 0;
  std::uint32_t attempt = 0;
  std::string data;  // JSON; empty for a gap, which stands for pieces up to this one

  std::size_t bytes() const { return data.size() + kBytesPerOutput; }
};

struct ScheduleMark {
  std::string name;
  WallTime handled_until;
  WallTime last_run;
  Serial last_job = 0;
  std::string rule;  // by which runs were due since then; empty once the schedule is removed
};

struct Batch {
  std::vector<Change> changes;
  std::vector<StoredOutput> output;
  std::vector<ScheduleMark> marks;
  std::size_t result_bytes = 0;  // of values and output, which no other limit covers

  bool empty() const { return changes.empty() && output.empty() && marks.empty(); }
};

}  // namespace jobmill::engine
