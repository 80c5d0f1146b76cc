// How clients and executors are registered with the engine. A handle takes its registration with
// it, so the engine never calls what is gone. None may outlive the engine.
#pragma once

#include <memory>
#include <vector>

#include "engine/run.hpp"

namespace jobmill::engine {

struct Core;
struct Group;
struct Requester;
struct Station;

class ClientHandle {
 public:
  ClientHandle(Core& core, Client& client);
  ClientHandle(const ClientHandle&) = delete;
  ClientHandle& operator=(const ClientHandle&) = delete;
  ~ClientHandle();

  // While it is stalled, its jobs neither start nor step.
  void set_stalled(bool stalled);
  // Cancels its attached jobs, and drops those that wait for room. It hears no more of any.
  void disconnect();

  bool is_stalled() const;
  std::size_t parked_bytes() const;   // of its jobs that wait for room
  std::size_t storing_bytes() const;  // of those that wait to be stored
  bool has_jobs() const;
  bool has(JobView job) const;
  std::vector<JobView> jobs() const;

 private:
  friend class Engine;

  Core& core_;
  std::unique_ptr<Requester> requester_;
};

// The executors that can run the same tasks, such as the runners of one plugin.
class GroupHandle {
 public:
  explicit GroupHandle(Group& group) : group_(&group) {}

  // Whether a job waits that must run alone. None does once the daemon is stopping.
  bool has_suspects() const;

 private:
  friend class Engine;
  friend class ExecutorHandle;

  Group* group_;
};

enum class Role {
  kNone,        // it is sent nothing
  kServing,     // a group may have several
  kQuarantine,  // it is sent one suspect at a time
};

// Why an executor is gone.
struct Loss {
  Failure failure;
  std::optional<std::uint32_t> culprit;  // a slot
  bool deliberate = false;               // ended by the daemon, through no fault of these jobs
};

class ExecutorHandle {
 public:
  ExecutorHandle(Core& core, Executor& executor, const Abilities& abilities, GroupHandle group);
  ExecutorHandle(const ExecutorHandle&) = delete;
  ExecutorHandle& operator=(const ExecutorHandle&) = delete;
  // Jobs that are still in it are left as they are on disk, for the next daemon.
  ~ExecutorHandle();

  // Role::kNone takes back what has not started.
  void set_role(Role role);

  // Reports about a slot that is in use.
  void started(std::uint32_t slot);
  void output(std::uint32_t slot, std::string_view data);  // empty for a gap
  void progress(std::uint32_t slot, Progress progress);
  void blocked(std::uint32_t slot, bool holds_thread);
  void wants_input(std::uint32_t slot);
  void runs_on(std::uint32_t slot, std::string host);

  // For what the job asks of the daemon. Nothing for one that has left the slot.
  std::optional<RunId> run_in(std::uint32_t slot);

  // Each of these frees the slot.
  void succeeded(std::uint32_t slot, std::string_view value);
  void failed(std::uint32_t slot, Failure failure);
  void interrupted(std::uint32_t slot, std::string_view cause);
  // The machine that ran it is gone. `failure` is permanent if the job may not run again.
  void host_lost(std::uint32_t slot, Failure failure);

  // It has ended, and every job in it gets its due.
  void lost(const Loss& loss);

  // Has a queued job of its group sent to it at once, perhaps without its arguments. False if the
  // job is not queued there.
  bool claim(JobView job);

  // Nothing for a job that was recalled or abandoned.
  std::optional<JobView> job_in(std::uint32_t slot) const;
  std::optional<std::uint32_t> slot_of(Serial job) const;
  bool in_use(std::uint32_t slot) const;
  std::size_t job_count() const;  // whose end is still wanted
  std::size_t slots_in_use() const;
  // Gives their memory back. None may be in use.
  void forget_slots();

 private:
  Core& core_;
  std::unique_ptr<Station> station_;
};

}  // namespace jobmill::engine
