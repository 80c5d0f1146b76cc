// The daemon's end of one runner: its process, its link and its table. To the engine it is an
// executor, whose calls it turns into frames.
#pragma once

#include <set>

#include "api/job_caller.hpp"
#include "supervisor/budget.hpp"
#include "supervisor/frame_handler.hpp"
#include "supervisor/image.hpp"
#include "supervisor/kinds.hpp"
#include "supervisor/launcher.hpp"
#include "supervisor/runner_link.hpp"
#include "supervisor/track_record.hpp"
#include "supervisor/watchdog.hpp"

namespace jobmill::supervisor {

// What all runners share.
struct Context {
  io::Loop& loop;
  engine::Engine& engine;
  const settings::Settings& settings;
  api::Service& service;  // for what jobs ask
  Launcher launcher;
  Budget budget;
  protocol::JsonReader json;
};

// All that a runner is started from. A change to any of it takes a new runner.
struct Build {
  std::shared_ptr<const Image> image;
  std::string settings;
  settings::Environment environment;
  std::size_t stack_size = 0;
  std::shared_ptr<TrackRecord> track_record = std::make_shared<TrackRecord>();

  bool operator==(const Build& other) const {
    return image->build == other.image->build && settings == other.settings &&
           environment == other.environment && stack_size == other.stack_size;
  }
};

class RunnerProcess final : private engine::Executor,
                            private engine::Controls,
                            private RunnerLink::Listener,
                            private FrameHandler::Listener,
                            private Watchdog::Listener {
 public:
  enum class Status { kLoading, kReady, kRefused, kDying, kDead };

  // Throws std::system_error.
  RunnerProcess(Context& context, engine::GroupHandle group, const std::string& plugin_name,
                Build build, const pool::Settings& pool);
  RunnerProcess(const RunnerProcess&) = delete;
  RunnerProcess& operator=(const RunnerProcess&) = delete;

  Status status() const { return status_; }
  pid_t pid() const { return pid_; }
  const Build& build() const { return build_; }
  const std::vector<TaskEntry>& tasks() const { return tasks_; }
  bool has_failed() const { return status_ == Status::kRefused || status_ == Status::kDead; }
  std::uint64_t jobs_sent() const { return sent_; }
  bool is_stuck() const { return is_stuck_; }  // one of its jobs is, or it was left stopped
  bool ever_ran_job() const { return has_seen_a_start_ || frames_.has_heard_of_a_job(); }
  std::size_t job_count() const { return slots_.job_count(); }
  std::size_t slots_in_use() const { return slots_.slots_in_use(); }
  std::size_t resident_bytes();  // with its interpreters
  std::size_t largest_process_bytes();
  std::set<pid_t> sessions();  // its own, and those of the programs that its jobs wait for

  // Why it refused to load or died, and whether another try could go better.
  const std::string& trouble() const { return trouble_; }
  bool worth_retrying() const { return worth_retrying_; }

  void set_role(engine::Role role) { slots_.set_role(role); }
  void set_stopped(bool is_stopped) { watchdog_.set_stopped(is_stopped); }
  void configure(const pool::Settings& pool);
  void request_report();
  bool owes_report() const { return reports_owed_ > 0 && status_ == Status::kReady; }
  const pool::Report& report() const { return report_; }
  const std::vector<pool::KindReport>& kind_reports() const { return kind_reports_; }
  const Kinds& kinds() const { return kinds_; }

  // True if that made room for jobs that could not be sent.
  bool flush();
  void tidy();

  // Lets an idle runner stop its plugin and go.
  void dismiss();

  // `cause` is what its jobs are told. Unless it is `deliberate`, they fall under suspicion.
  void kill(std::string cause, bool deliberate);

  // The process has been waited for. Every job in it gets its due.
  void bury(int wait_status);

  // It was killed, and has not ended in its time. None of its code can run again, so it may be
  // buried as it is.
  bool is_overdue() const { return watchdog_.is_overdue(); }
  void bury_overdue();

 private:
  struct Ends {
    Bell to_runner;
    Bell to_daemon;
    Descriptor table = link::Table::create();
  };

  RunnerProcess(Context& context, engine::GroupHandle group, const std::string& plugin_name,
                Build build, Ends ends);

  bool has_credit() const override;
  std::optional<engine::Failure> send(engine::JobView job, const engine::Sending& sending) override;
  bool recall(std::uint32_t slot) override;
  std::optional<Instant> started_at(std::uint32_t slot) override;
  void order(std::uint32_t slot, engine::Orders orders, bool wakes) override;
  void send_input(std::uint32_t slot, const engine::Input& input) override;
  void abandon(std::uint32_t slot) override;
  Duration time_excused(std::uint32_t slot) override;
  bool wants_other_lanes() const override { return is_held_ && can_be_sent_to(); }
  bool can_be_sent_to() const;
  void note_crash(const engine::Loss& loss);

  void on_frames(std::string_view& bytes) override { frames_.handle_all(bytes); }
  void on_corrupt(const link::Corrupt& error) override;
  void on_closed() override;

  void on_loaded(std::vector<TaskEntry> tasks) override;
  void on_load_failed(std::string cause, bool worth_retrying) override;
  void on_warning(std::string_view text) override;
  void on_last_words(std::string_view cause) override;
  void on_credit(std::uint64_t credit) override { credit_ = credit; }
  void on_pool_state(bool is_held, bool is_stalled) override;
  void on_report(const pool::Report& report, std::vector<pool::KindReport> kinds) override;

  void on_spawn(std::uint32_t slot, std::string_view params) override;
  void on_question(std::uint32_t slot, abi::Question question, std::string_view params) override;
  void on_slot_ended(std::uint32_t slot, bool has_run) override;
  api::JobCaller& caller_in(std::uint32_t slot);

  struct JobTexts {
    std::string_view cwd;
    std::string_view prerequisites;
    std::string_view args;
    std::string_view token;
  };

  std::optional<engine::Failure> send_command(engine::JobView job, const engine::Sending& sending);
  void write_job(engine::JobView job, const engine::Sending& sending, const JobTexts& texts);
  std::string make_token(engine::RunId run, std::uint32_t slot);

  void on_left_stopped() override;
  void on_main_thread_ended() override { kill({}, false); }

  struct SlotUse {
    std::uint32_t ticket = 0;
    std::uint32_t orders_given = 0;
    std::uint32_t task = 0;
  };

  Context& context_;
  const std::string plugin_name_;
  const Build build_;
  Budget::Place place_{context_.budget};
  link::Table table_;
  RunnerLink link_;
  io::Timer last_chance_;
  pid_t pid_ = 0;
  Watchdog watchdog_{context_.loop, pid_, *this};
  Status status_ = Status::kLoading;
  std::vector<TaskEntry> tasks_;
  std::string trouble_;
  bool worth_retrying_ = true;
  bool deliberate_ = false;
  bool is_stuck_ = false;
  bool has_seen_a_start_ = false;

  std::vector<SlotUse> uses_;
  std::uint64_t sent_ = 0;
  std::uint64_t credit_ = 0;
  bool owes_purge_ = false;
  std::size_t reports_owed_ = 0;
  pool::Settings pool_;
  pool::Report report_;
  std::vector<pool::KindReport> kind_reports_;
  Kinds kinds_;
  bool is_held_ = false;
  bool is_stalled_ = false;
  log::Throttle warnings_;

  engine::ExecutorHandle slots_;
  // By slot, for the jobs that have asked anything, and for commands.
  std::map<std::uint32_t, api::JobCaller> callers_;
  std::map<std::uint32_t, api::Tokens::Token> tokens_;
  FrameHandler frames_{slots_, context_.json, *this};
};

}  // namespace jobmill::supervisor
