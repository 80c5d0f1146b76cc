// What a job can do while it runs: make children, wait for them, leave a checkpoint, and say how it
// is to end. Like a JobView, a Run lasts only until the next command to the engine.
#pragma once

#include "engine/ports.hpp"

namespace jobmill::engine {

struct Core;

inline constexpr std::size_t kLargestCheckpoint = kMiB;
inline constexpr std::size_t kLargestChildArgs = kMiB;
inline constexpr std::size_t kDeepestTree = 100;
inline constexpr std::int64_t kLargestTree = 10'000'000;
inline constexpr std::size_t kMostOutcomeBytes = 3 * kGiB;  // of one job's children
inline constexpr std::uint16_t kMostGathers = 10'000;       // that wait, in one attempt

// Names one run of a job for as long as that lasts.
struct RunId {
  Serial job = 0;
  std::uint64_t number = 0;
};

struct Child {
  std::string_view task;
  std::string_view args;
  Options* options = nullptr;  // gains its task's defaults, and what it inherits
  bool may_end_run = false;    // its parent waits for the answer, so it can be told to
};

// Some outcomes of a job's children, in order.
struct OutcomePage {
  static constexpr std::size_t kUsualBytes = 512 * kKiB;

  std::string list;         // JSON, which lacks its closing bracket
  Serial resume_after = 0;  // zero on the last page
};

class Run {
 public:
  Run(Core& core, JobView job) : core_(core), job_(job) {}

  JobView job() const { return job_; }

  // These three give false or nothing if the run is to end instead. They throw Error to refuse.
  bool spawn(const Authority& authority, const Child& child);
  bool gather();  // true once all its children have ended
  // The Observer gets the receipt once it is on disk. An attached job's is zero.
  std::optional<Receipt> checkpoint(std::string_view data);

  // Empty if it has none, or only the store has it.
  std::string_view last_checkpoint() const;
  // These two are for an attached job. The store has a durable one's.
  Headcount children() const;
  OutcomePage outcomes(Serial after) const;

  // Its user's changes wait for the store, so it should make no more for now.
  bool is_ahead_of_store() const;

  void progress(Progress progress);
  // These take the place of what its executor will report, unless that is a crash or a stop.
  void set_value(std::string_view value);
  void set_failure(Failure failure);
  // For a refusal that the job cannot be told of. It fails for good.
  void spoil(const Error& refusal);

 private:
  Core& core_;
  JobView job_;
};

}  // namespace jobmill::engine
