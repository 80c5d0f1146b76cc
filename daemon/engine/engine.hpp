// The life cycle of every job, attached or durable. It does no I/O and reads no clock: commands and
// time are passed in, and effects leave through the ports and the batches for the store. One
// thread owns it. After a round of commands, call settle().
//
// This is only the boundary. State is in parts/, and what happens to a job is in flows/.
#pragma once

#include <map>
#include <memory>

#include "engine/batch.hpp"
#include "engine/handles.hpp"

namespace jobmill::engine {

// What an attempt that runs here for another daemon brings along.
struct Guest {
  bool is_our_own = false;
  std::uint32_t earlier_attempts = 0;
  std::string prerequisites_json;
};

struct Submission {
  UserId user = 0;
  std::string_view task;
  std::string_view request_id;  // empty to have one generated; only a guest's may be in use
  std::string_view args;
  Options* options = nullptr;  // gains the task's defaults
  Tenure tenure = Tenure::kAttached;
  std::optional<Duration> admit_timeout;
  CallTag call;
  std::vector<Prerequisite> prerequisites;  // in the order of the options
  Guest* guest = nullptr;
};

// What is to change about a job.
struct Amendment {
  std::optional<std::int32_t> priority;
  std::optional<Duration> delay;  // from now
  std::optional<WallTime> at;
  std::optional<std::string_view> args;
};

struct Amended {
  JobView job;          // in place of the one that was given
  Receipt receipt = 0;  // none for an attached job
};

struct Assignment {
  GroupHandle group;
  std::uint32_t entry = 0;
};

class Engine {
 public:
  Engine(Observer& observer, Serial first_serial);
  ~Engine();

  // ---- Time
  void set_time(Instant now, WallTime wall);
  Instant now() const;
  WallTime wall() const;
  // Fires timers, admits jobs that now have room, and sends jobs to executors. It does a bounded
  // amount, and if it has left some, the next deadline is now.
  void settle();
  bool has_work_left() const;
  Instant next_deadline() const;
  WallTime next_date() const;

  // ---- Set-up
  void set_limits(const Limits& limits);
  void set_policies(std::function<TaskPolicy(std::string_view task)> policy_of);
  // A queued job that needs more than there now is waits, and reserves nothing.
  void set_resources(Supplies supplies);
  // Tasks that are not named have no group from now on.
  void assign_tasks(const std::map<std::string, Assignment>& assignments);
  void assign_remote_jobs(GroupHandle group);
  // Attached jobs of tasks that no group has any more fail; durable ones wait.
  void fail_orphans();
  GroupHandle add_group();
  ExecutorHandle add_executor(Executor& executor, const Abilities& abilities, GroupHandle group);
  ClientHandle add_client(Client& client);

  // ---- The ways in. They throw Error if the job is refused at once.
  JobView submit(const Authority& authority, ClientHandle& client, Submission& submission);
  // A failed or cancelled job from the store. It waits for room like a new one.
  JobView reopen(const Authority& authority, StoredJob stored);
  // Throws Error if a run could not be made now.
  void check_schedule(const Authority& authority, const Blueprint& job);
  // Nothing while the schedule's last run, or another job with its key, is unfinished.
  std::optional<JobView> run_schedule(const Authority& authority, UserId user,
                                      const std::string& schedule, const Blueprint& job);
  void check_accepting(bool durable) const;
  // From the store, in order of serial, and all before the first settle(). `daemon_died` if it
  // did not stop cleanly.
  void recover(const StoredJob& stored, bool daemon_died);
  void recover(const TaskMark& mark);  // after set_policies()
  void recover(const KeyMark& mark);   // likewise

  // ---- Commands
  void cancel(JobView job);
  void cancel_descendants(Serial finished_job);
  void cancel_if_unstarted(JobView job);
  // These two take an accepted job, and throw Error. The second gives an unstarted job new
  // arguments and starts its wait again. It gives nothing for any other, which a new job must then
  // follow.
  Amended amend(const Authority& authority, JobView job, const Amendment& amendment);
  std::optional<Amended> put_off(JobView job, std::string_view args, Duration debounce);
  void give_input(JobView job, Input input);
  // From now on the Observer hears all that happens to it.
  void observe(JobView job);
  void set_watched(std::optional<UserId> user, bool is_watched);  // nothing for all
  // Jobs start without telling the engine, so call this before showing a state.
  void refresh(JobView job);
  void set_paused(std::optional<std::string_view> task, bool paused);  // nothing for all
  // Meanwhile, durable jobs that do not rerun freely are held, and new attached ones are refused.
  void set_awaits_restart(bool awaits);
  // Nothing more is started, and attached jobs that have not started fail. Only durable submits
  // that find room are still taken, until close_intake().
  void begin_shutdown();
  void close_intake();
  void stop_running_jobs();
  // Gives back memory that a backlog needed.
  void shrink();

  // ---- The store
  // Each batch comes back through one of the two calls after. The next may be taken as soon as
  // one is known to be committed.
  bool has_changes() const;
  Batch take_batch();
  void batch_committed(const Batch& batch);
  void batch_failed(Batch batch, const std::string& cause);
  void mark_schedule(ScheduleMark mark);
  void mark_token(TokenMark mark);
  // Each comes back once, filled in, at any later time.
  std::vector<Fetch> take_fetches();
  void fetched(Fetch fetch);

  // Those of a user's schedules, or with no user those of pauses.
  MarkCounts marks(std::optional<UserId> owner) const;
  // A failure takes a while to reach all its dependents. These say whether the failures up to some
  // moment have, and that is on disk.
  std::uint64_t last_cascade() const;
  bool is_cascading(UserId user, std::uint64_t up_to) const;

  // ---- Views of jobs
  std::optional<JobView> find(Serial serial) const;
  std::optional<JobView> find(UserId user, std::string_view request_id) const;
  std::optional<JobView> find_by_key(UserId user, std::string_view task,
                                     std::string_view unique_key) const;
  std::optional<Run> find(RunId run);  // nothing once it has ended
  bool has_unfinished_descendants(Serial job) const;
  // For a walk from the newest to the oldest, which may be left and taken up again.
  std::optional<JobView> next_below(Serial serial) const;
  std::optional<JobView> before(JobView job) const;
  Error lack_of_room(JobView parked) const;
  // Whether an unfinished job has a callback that is to get this request_id.
  bool is_reserved(UserId user, std::string_view request_id) const;
  // Whether a run of the schedule, or one of its callbacks, is unfinished.
  bool chain_is_running(UserId user, const std::string& schedule) const;

  // ---- Views of the whole
  const TaskInfo& task(std::string_view name) const;
  const TaskInfo* find_task(std::string_view name) const;  // null for a name never heard
  bool has_had_jobs_of(std::string_view task) const;
  bool is_paused(std::string_view task) const;
  GuestLoad guest_load(std::string_view task) const;
  const Limits& limits() const;
  const Supplies& supplies() const;
  std::vector<ResourceFigures> resource_figures() const;
  std::vector<UserFigures> users() const;
  Amount share_of(UserId user) const;  // as things stand
  // Refreshes all jobs first.
  std::vector<LaneFigures> lane_figures();
  // Of those that match the filter's task and user, the `most` that have the most jobs.
  KeyListing key_figures(const Filter& filter, std::size_t most);
  // With the jobs that wait for room and the changes that wait for the store, which no share has.
  std::size_t memory_held() const;
  std::size_t job_count() const;
  std::size_t jobs_sent_here() const;  // to executors that would end with the daemon
  Serial next_serial() const;
  bool is_shutting_down() const;
  const std::string& storage_error() const;  // why the store cannot write, or empty

  // Recounts all that the parts keep count of, and aborts where it differs. It is for tests.
  void audit() const;

 private:
  std::unique_ptr<Core> core_;
};

}  // namespace jobmill::engine
