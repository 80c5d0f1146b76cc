// The life cycle of every job, attached or durable. It does no I/O and reads no clock: events and
// time are passed in, and effects leave through the ports and the journal. One thread owns it.
// After a round of events, call settle(). Each group of methods has a source file of its own.
#pragma once

#include <functional>
#include <random>

#include "engine/job_table.hpp"
#include "engine/journal.hpp"
#include "engine/output_tails.hpp"
#include "engine/ports.hpp"
#include "engine/request_queue.hpp"

namespace jobmill::engine {

struct Submission {
  UserId user = 0;
  Task* task = nullptr;
  std::string_view request_id;  // empty to have one generated; it must not be in use
  std::string_view args;
  Options* options = nullptr;  // gains the task's defaults
  std::optional<Duration> admit_timeout;
  bool durable = false;
  bool detaches = false;
  Client* client = nullptr;
  CallTag call;
  std::vector<Prerequisite> prerequisites;  // one for each id in `after`
};

// Why an executor is gone.
struct Loss {
  Failure failure;
  std::optional<std::uint32_t> culprit;  // a slot
  bool deliberate = false;               // ended by the daemon, through no fault of these jobs
};

class Engine {
 public:
  Engine(Observer& observer, Serial first_serial);

  void set_time(Instant now, WallTime wall) {
    now_ = now;
    wall_ = wall;
  }
  Instant now() const { return now_; }
  WallTime wall() const { return wall_; }

  // ---- waiting.cpp

  // Fires timers, admits parked jobs and sends jobs to executors.
  void settle();
  Instant next_deadline() const;
  WallTime next_date() const;

  // ---- admission.cpp

  // These throw Error if the job is refused at once.
  void check_accepting(bool durable) const;
  Job& submit(Submission& submission);

  // From the store at the start, in order of serial. `daemon_died` if it did not stop cleanly.
  void recover(StoredJob stored, bool daemon_died);

  // A failed or cancelled job that is not in memory. Throws Error.
  Job& reopen(StoredJob stored);

  // A callback or a schedule's run, as `origin` says. It never waits for room.
  Job& spawn(UserId user, const Blueprint& blueprint, std::string_view args, History origin);

  // ---- control.cpp

  void cancel(Job& job);
  void cancel_unstarted(Job& job);
  void disconnect(Client& client);
  void set_stalled(Client& client, bool stalled);
  void set_paused(Task* task, bool paused);  // null for all
  void give_input(Job& job, Input input);

  // Attached jobs of tasks that no plugin has any more fail; durable ones wait.
  void fail_orphans();

  // Nothing more is admitted or started. Attached jobs that have not started fail.
  void begin_shutdown();
  void stop_running_jobs();
  bool shutting_down() const { return shutting_down_; }

  // ---- dispatch.cpp

  // Sends a queued job whatever its turn, to an executor that already has its outcome.
  void send_now(Job& job, Executor& executor);

  // Takes back what has not started.
  void recall_all(Executor& executor);

  // Jobs start without telling the engine, so call this before showing a state.
  void refresh(Job& job);

  // Refreshes all jobs, and gives since when the oldest queued job of each lane has waited.
  std::map<const Lane*, WallTime> oldest_queued();

  Holdup holdup(const Lane& lane) const;
  bool has_suspects(const Plugin& plugin) const;

  // ---- attempts.cpp: what executors report. The slot must be in use.

  void attempt_started(Executor& executor, std::uint32_t slot);
  void attempt_output(Executor& executor, std::uint32_t slot, std::string_view data);
  void attempt_progress(Executor& executor, std::uint32_t slot, Progress progress);
  void attempt_blocked(Executor& executor, std::uint32_t slot, bool holds_thread);
  void attempt_wants_input(Executor& executor, std::uint32_t slot);
  void attempt_succeeded(Executor& executor, std::uint32_t slot, std::string_view value);
  void attempt_failed(Executor& executor, std::uint32_t slot, Failure failure);
  void attempt_interrupted(Executor& executor, std::uint32_t slot, std::string_view cause);
  void executor_lost(Executor& executor, const Loss& loss);

  // ---- storage.cpp

  // Each batch comes back through one of the two calls after. The next may be taken as soon as
  // one is known to be committed.
  bool has_changes() const;
  Batch take_batch();
  void batch_committed(const Batch& batch);
  void batch_failed(Batch batch, const std::string& cause);
  void mark_schedule(ScheduleMark mark) { batch_.marks.push_back(std::move(mark)); }

  // Why the store cannot write, or empty.
  const std::string& storage_error() const { return storage_error_; }
  void set_storage_error(std::string cause);

  // ---- state

  JobTable& table() { return table_; }
  RequestQueue& queue() { return queue_; }
  Serial next_serial() const { return next_serial_; }
  std::size_t jobs_in_runners() const { return jobs_in_runners_; }

  // Whether a run of the schedule, or one of its callbacks, is unfinished.
  bool chain_is_running(const std::string& schedule) const { return chains_.contains(schedule); }

  Duration kill_grace = std::chrono::seconds(1);
  OutputTails output_tails;
  bool watching = false;

 private:
  // admission.cpp
  JobPointer make_job(UserId user, Task& task, std::string_view name, const CallTag& call,
                      std::string_view args, const Options& options);
  Job& restore(StoredJob& stored);
  bool has_room_for(const Job& job);
  void park(Job& job, std::optional<Duration> timeout);
  void unpark(Job& job);
  void admit_parked();
  void admit(Job& job, Change::Type type);
  void accept(Job& job);
  void refuse(Job& job, const Error& error);
  Error queue_full(const Lane& lane) const;

  // waiting.cpp
  void link_prerequisites(Job& job, std::vector<Prerequisite> prerequisites);
  void wake_dependents(Job& job, const Outcome& outcome, bool only_durable = false);
  std::shared_ptr<const std::string> share_value(Serial serial, std::string_view value);
  void advance(Job& job);
  void set_timer(Job& job, Instant time);
  void clear_timer(Job& job);
  void on_timer(Job& job);

  // dispatch.cpp
  void enqueue(Job& job);
  void dispatch(Plugin& plugin);
  bool send_next(Plugin& plugin, Executor& executor, JobQueue Lane::* queue);
  void send(Job& job, Executor& executor);
  void reorder(Plugin& plugin);
  bool recall(Job& job);
  void for_each_job(Executor& executor, const std::function<void(Job&)>& visit);
  void for_each_sent_job(const std::function<void(Job&)>& visit);
  void leave_executor(Job& job);
  Job* free_slot(Executor& executor, std::uint32_t slot);
  JobQueue* holder_of(const Job& job);
  void update_hold(Job& job);
  void end_blocking(Job& job);
  void requeue_all(JobQueue& held);
  void send_orders(Job& job, bool wakes);

  // attempts.cpp
  void note_start(Job& job, Instant time);
  Job* running_job(Executor& executor, std::uint32_t slot);
  Job* end_attempt(Executor& executor, std::uint32_t slot, std::string_view hint = {});
  void pardon_suspects(const Lane& culprits_lane);
  void undo_start(Job& job);
  void check_timeout(Job& job);
  void stop(Job& job, Stop reason);
  void abandon(Job& job);
  void release_stuck(Serial serial);
  void end_stopped(Job& job, std::string_view hint = {});
  void fail_attempt(Job& job, Failure failure);
  void interrupt(Job& job, std::string_view cause);
  void note_failure(Job& job, Failure& failure);
  void pass_input(Job& job);

  // outcomes.cpp
  void set_state(Job& job, State state);
  void leave_phase(Job& job);
  void finish(Job& job, const Outcome& outcome);
  void fail(Job& job, Failure failure);
  void spawn_callbacks(Job& job, Record& record);
  void conclude(Job& job, const Outcome& outcome);
  void detach(Job& job);
  void destroy(Job& job);

  // storage.cpp
  void store_update(Job& job);
  void store_output(Job& job, std::string_view data);
  void update_backlog();

  Observer& observer_;
  Instant now_;
  WallTime wall_;
  Serial next_serial_;
  std::minstd_rand jitter_;
  RequestQueue queue_;
  std::map<Serial, std::weak_ptr<const std::string>> shared_values_;
  JobTable table_;
  Timers timers_;
  DateTimers date_timers_;
  std::vector<Serial> to_advance_;  // so that a long chain of dependents does not recurse
  std::map<std::string, std::size_t> chains_;
  std::size_t parked_count_ = 0;
  bool shutting_down_ = false;

  std::vector<Executor*> executors_;  // that have had jobs and are not lost
  std::size_t jobs_in_runners_ = 0;
  Instant reorder_at_ = Instant::max();
  std::map<Serial, Task*> stuck_;
  std::size_t careful_starts_left_;
  const Job* daemon_suspect_ = nullptr;  // the one that is running

  Batch batch_;
  std::vector<Serial> unstored_starts_;
  Instant store_starts_at_ = Instant::max();
  std::size_t result_bytes_out_ = 0;
  std::string storage_error_;
  bool store_behind_ = false;
  JobQueue held_for_store_;
};

// Points against a job for being there when its runner died. At this many it runs alone.
inline constexpr std::uint32_t kSuspect = 20;

// A job that was running each time the daemon died runs alone after the first count, and fails
// at the second.
inline constexpr std::uint32_t kDeathsToSuspect = 3;
inline constexpr std::uint32_t kDeathsToConvict = 5;

// Why a job that has Details can never start, as far as is known.
std::optional<Failure> failed_prerequisite(const Job& job);

// The outcomes of the jobs in `after` as a JSON list, or nothing if there are none.
std::string prerequisites_json(const Job& job);

}  // namespace jobmill::engine
