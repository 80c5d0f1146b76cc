// The daemon's end of one runner: its process, its link and its table. It turns the engine's calls
// into frames, and frames into the engine's calls. Nothing that the runner says is trusted.
#pragma once

#include <set>

#include "engine/engine.hpp"
#include "io/log.hpp"
#include "supervisor/image.hpp"
#include "supervisor/launcher.hpp"
#include "supervisor/runner_link.hpp"

namespace jobmill::supervisor {

// What all runners share.
struct Context {
  io::Loop& loop;
  engine::Engine& engine;
  const settings::Settings& settings;
  Launcher launcher;
  protocol::JsonReader json;
  ByteBuffer short_json;  // of the frames in hand, a line for each
};

// All that a runner is started from. A change to any of it takes a new runner.
struct Build {
  std::shared_ptr<const Image> image;
  std::string settings;
  settings::Environment environment;

  bool operator==(const Build& other) const {
    return image->build == other.image->build && settings == other.settings &&
           environment == other.environment;
  }
};

struct TaskEntry {
  std::string name;
  std::string description;
};

class RunnerProcess final : public engine::Executor, private RunnerLink::Listener {
 public:
  enum class Status { kLoading, kReady, kRefused, kDying, kDead };

  // Throws std::system_error.
  RunnerProcess(Context& context, std::string plugin_name, Build build, const pool::Settings& pool);
  RunnerProcess(const RunnerProcess&) = delete;
  RunnerProcess& operator=(const RunnerProcess&) = delete;

  Status status() const { return status_; }
  pid_t pid() const { return pid_; }
  const Build& build() const { return build_; }
  const std::vector<TaskEntry>& tasks() const { return tasks_; }
  bool has_failed() const { return status_ == Status::kRefused || status_ == Status::kDead; }
  std::uint64_t jobs_sent() const { return sent_; }
  bool has_stuck_job() const { return has_stuck_job_; }
  bool ever_ran_job() const { return ever_ran_job_; }
  std::size_t resident_bytes() const;
  std::set<pid_t> sessions();  // its own, and those of the programs that its jobs wait for

  // Why it refused to load or died, and whether another try could go better.
  const std::string& trouble() const { return trouble_; }
  bool worth_retrying() const { return worth_retrying_; }

  void configure(const pool::Settings& pool);
  void request_report();
  bool owes_report() const { return reports_owed_ > 0 && status_ == Status::kReady; }
  const pool::Report& report() const { return report_; }

  // True if that made room for jobs that could not be sent.
  bool flush();
  void tidy();

  // Lets an idle runner stop its plugin and go.
  void dismiss();

  // `cause` is what its jobs are told. Unless it is `deliberate`, they fall under suspicion.
  void kill(std::string cause, bool deliberate);

  // The process has been waited for. Every job in it gets its due.
  void bury(int wait_status);

 private:
  struct Ends {
    Bell to_runner;
    Bell to_daemon;
    Descriptor table = link::Table::create();
  };

  RunnerProcess(Context& context, std::string plugin_name, Build build, Ends ends);

  bool has_credit() const override;
  std::optional<engine::Failure> send(const engine::Job& job, bool announces_start) override;
  bool recall(std::uint32_t slot) override;
  std::optional<Instant> started_at(std::uint32_t slot) override;
  void order(std::uint32_t slot, engine::Orders orders, bool wakes) override;
  void send_input(std::uint32_t slot, const engine::Input& input) override;
  void abandon(std::uint32_t slot) override;

  // runner_frames.cpp
  void on_frames(std::string_view& bytes) override;
  void on_corrupt(const link::Corrupt& error) override;
  void on_closed() override;
  void handle(link::Frame& frame);
  void handle_job_frame(link::Frame& frame);
  std::string_view take_json(link::Frame& frame);
  void on_ready(std::string_view entries);
  void on_failed(link::Frame& frame);
  void on_log(link::Frame& frame);
  std::optional<std::string_view> checked_json(std::uint32_t slot, std::string_view text);
  engine::Loss describe_death(int wait_status);

  struct SlotUse {
    std::uint32_t ticket = 0;
    std::uint32_t orders_given = 0;
  };

  Context& context_;
  const std::string plugin_name_;
  const Build build_;
  link::Table table_;
  RunnerLink link_;
  io::Timer last_chance_;
  pid_t pid_ = 0;
  Status status_ = Status::kLoading;
  std::vector<TaskEntry> tasks_;
  std::string trouble_;
  bool worth_retrying_ = true;
  bool deliberate_ = false;
  bool has_stuck_job_ = false;
  bool ever_ran_job_ = false;

  std::vector<SlotUse> uses_;
  std::uint64_t sent_ = 0;
  std::uint64_t credit_ = 0;
  bool owes_purge_ = false;
  std::map<std::uint32_t, engine::Failure> bad_json_;  // by slot, until the attempt ends
  std::string one_line_;
  std::size_t reports_owed_ = 0;
  pool::Report report_;
  log::Throttle task_log_{1000, 200};
};

}  // namespace jobmill::supervisor
