// An unfinished job as everything outside the engine sees it. It can only be read, and it lasts
// until the next command to the engine. To find the job again later, keep its serial.
#pragma once

#include <string_view>

#include "engine/tasks.hpp"

namespace jobmill::engine {

struct Job;

// How a client knows the call that made a job.
struct CallTag {
  std::string_view id;  // JSON; empty for a notification
  std::uint32_t batch = 0;
};

// How long a job is kept, and how long its client stays with it.
enum class Tenure : std::uint8_t {
  kAttached,  // in memory, until it ends or its client goes
  kDurable,   // on disk; its client, if it has one, waits for the outcome
  kDetached,  // on disk; its client wants only to know that it is accepted
};

class JobView {
 public:
  JobView(Job& job) : job_(&job) {}

  Serial serial() const;
  std::string_view name() const;  // the request_id if the caller chose it, or else empty
  std::string request_id() const;
  CallTag call() const;
  UserId user() const;
  const TaskInfo& task() const;
  Route route() const;
  Tenure tenure() const;
  bool is_durable() const { return tenure() != Tenure::kAttached; }
  std::string_view args() const;  // empty while they are only on disk; a job that is sent has them
  std::size_t args_size() const;
  const Options& options() const;
  const Story* story() const;  // or null
  bool reruns_freely() const { return task().policy.rerun_of(options()) == Rerun::kFreely; }

  State state() const;
  std::uint32_t attempts() const;
  std::uint32_t next_attempt() const;  // its last again, if that has only waited
  bool is_parked() const;              // it waits for room
  bool is_accepted() const;
  bool is_ending() const;  // its outcome waits for the disk
  std::size_t waiting_inputs() const;

  // Copies the arguments only if asked. The store may have more of a durable job.
  Record record(bool with_args = true) const;
  // The outcomes of its prerequisites as a JSON list, if there are any and it is sent.
  std::string prerequisites_json() const;
  // No filter matches a guest.
  bool matches(const Filter& filter) const { return !is_guest(route()) && filter.matches(facts()); }
  Filter::Facts facts() const;

 private:
  friend Job& job_of(JobView view);

  Job* job_;
};

}  // namespace jobmill::engine
