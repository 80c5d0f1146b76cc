// Keeps a runner going for each plugin file, and tells the engine which plugin has which task.
#pragma once

#include "io/errands.hpp"
#include "supervisor/orphans.hpp"
#include "supervisor/plugin_folders.hpp"
#include "supervisor/plugin_runners.hpp"

namespace jobmill::supervisor {

struct Changes {
  std::vector<std::string> added;
  std::vector<std::string> replaced;
  std::vector<std::string> removed;
  std::vector<std::string> errors;
  std::vector<std::string> warnings;
};

struct TaskListing {
  std::string name;
  std::string description;
  std::string parameters;  // JSON, or empty
  const PluginRunners* plugin;
  std::uint32_t entry;  // its number in that plugin
  engine::TaskPolicy declared;
};

class Supervisor {
 public:
  explicit Supervisor(api::Service& service);

  // Applies the settings and reads the folders. `done` is called once every plugin has loaded or
  // failed.
  void reload(std::function<void(const Changes&)> done);
  void configure_pools();
  // Gives the engine the settings of each task, over what its own code asks for.
  void apply_policies();

  // `done` is called once each serving runner's report is fresh, or it has had its time.
  void refresh_reports(io::Handler done);

  // These two end a round of events. True if that left the engine more to do.
  bool review();
  bool flush();

  // For a child that is no runner. It is spared when a dead runner's orphans are killed, and
  // `on_end` gets its wait status.
  void watch_child(pid_t pid, std::function<void(int status)> on_end);
  void reap_children();
  void tidy();

  // Ends all runners. Jobs still in them are interrupted.
  void stop();
  bool has_processes() const;

  const std::map<std::string, TaskListing>& tasks() const { return tasks_; }
  const std::list<PluginRunners>& plugins() const { return plugins_; }

 private:
  struct Reload {
    std::map<std::string, std::uint64_t> builds_before;  // of the plugins that were in service
    std::function<void(const Changes&)> done;
  };

  // kAll also tries again the files that are as they were.
  enum class Scan { kNone, kChanged, kAll };
  using Readings = std::vector<std::pair<std::string, Reading>>;  // with each plugin's name

  void ask_for_scan(Scan scan);
  void start_scan();
  std::string known_fingerprint(const std::string& name);
  void finish_scan(const Readings& files);
  bool is_settled() const;
  bool promote_candidates();
  std::string find_conflict(const PluginRunners& plugin) const;
  void publish();
  void finish_reloads();
  Changes review_settings() const;
  void request_reports();
  void finish_reports();
  RunnerProcess* find_runner(pid_t pid);
  bool bury_overdue_runners();
  void kill_leftovers(RunnerProcess& ended);

  Context context_;
  io::Errands& errands_;
  Scan wanted_scan_ = Scan::kNone;
  bool is_scanning_ = false;
  Orphans orphans_;
  std::map<pid_t, std::function<void(int)>> other_children_;
  PluginFolders folders_;
  std::list<PluginRunners> plugins_;  // in the order in which they win a task's name
  std::map<std::string, TaskListing> tasks_;
  std::set<std::string> in_conflict_;
  bool names_were_freed_ = false;
  bool tasks_were_lost_ = false;
  std::vector<Reload> reloads_;
  std::vector<io::Handler> report_waiters_;
  std::vector<io::Handler> next_report_waiters_;
  io::Timer report_deadline_;
  bool starting_ = true;
  bool stopping_ = false;
};

}  // namespace jobmill::supervisor
