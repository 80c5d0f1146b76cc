// The runners of one plugin. Retiring one is the single answer to new code, a stuck job and a
// leak: a fresh runner takes the new work once it is ready, and the old one finishes what it has.
#pragma once

#include <list>

#include "supervisor/quarantine.hpp"
#include "supervisor/runner_process.hpp"

namespace jobmill::supervisor {

class PluginRunners {
 public:
  PluginRunners(Context& context, std::string name);

  const std::string& name() const { return name_; }
  engine::GroupHandle group() const { return group_; }

  // Starts a candidate if the file or the settings have changed.
  void follow(const Reading& file);
  const std::string& fingerprint() const { return fingerprint_; }

  // The file is gone, or the daemon is stopping. Running jobs finish.
  void withdraw();

  // A candidate that has loaded waits for one of these two.
  const RunnerProcess* ready_candidate() const;
  void promote();
  void reject(const std::string& cause, bool worth_retrying);

  // Acts on what has happened to the runners since the last call.
  void review();

  bool is_loading() const { return candidate_ != nullptr; }
  bool has_processes() const { return !processes_.empty(); }
  const std::string& path() const { return path_; }
  const std::string& error() const { return error_; }

  // Those of the build in service, which outlast a crash.
  const std::vector<TaskEntry>& tasks() const { return tasks_; }
  std::string build_hash() const { return build_ ? build_->image->build : ""; }
  std::uint32_t only_crashes(std::uint32_t task) const {
    return build_ ? build_->track_record->only_crashes(task) : 0;
  }
  bool is_outdated() const { return build_ && build_on_disk_ != build_hash(); }
  std::uint64_t builds_promoted() const { return builds_promoted_; }
  RunnerProcess* serving() const { return serving_; }
  std::size_t resident_bytes() const;  // of all its runners

  void configure_pool();

  template <typename Visit>
  void for_each_process(Visit visit) {
    for (Process& process : processes_) visit(*process.runner);
  }

 private:
  struct Process {
    std::unique_ptr<RunnerProcess> runner;
    Instant load_deadline;
    bool retired = false;
    bool unfit = false;  // it is stuck, or over its memory_limit
    Instant drain_deadline = Instant::max();
    Instant next_memory_check;
    std::uint64_t jobs_at_check = 0;
  };

  RunnerProcess* start(const Build& build, const pool::Settings& pool);
  void start_candidate();
  void retire(RunnerProcess*& role);
  void back_off();
  void review_serving();
  void review_quarantine();
  void review_processes();
  void check_memory(Process& process);
  void note_error(const std::string& cause);

  Context& context_;
  const std::string name_;
  engine::GroupHandle group_;
  io::Timer timer_;  // causes a round of events, and so a review()

  std::string path_;
  std::string fingerprint_;
  std::string build_on_disk_;    // empty if the file was refused
  std::optional<Build> build_;   // in service
  std::optional<Build> wanted_;  // newer, and not ready yet
  std::vector<TaskEntry> tasks_;
  std::uint64_t builds_promoted_ = 0;
  std::string error_;

  std::list<Process> processes_;
  RunnerProcess* serving_ = nullptr;
  RunnerProcess* candidate_ = nullptr;
  Quarantine quarantine_;
  bool serving_is_unfit_ = false;
  int slow_loads_ = 0;
  Duration backoff_{};
  Instant next_start_;
  bool last_try_was_new_ = false;  // and failed
  Instant last_death_ = Instant() - std::chrono::hours(1);
  log::Throttle deaths_;
};

}  // namespace jobmill::supervisor
