#include "supervisor/supervisor.hpp"

#include <sys/wait.h>

#include <ranges>

#include "base/exec_task.hpp"
#include "base/text.hpp"
#include "settings/review.hpp"

namespace jobmill::supervisor {
namespace {

constexpr Duration kTimeToReport = std::chrono::seconds(2);

bool is_on_first_try(const PluginRunners& plugin) {
  return plugin.is_loading() && plugin.ready_candidate() == nullptr && plugin.error().empty();
}

}  // namespace

Supervisor::Supervisor(api::Service& service)
    : context_{service.loop, service.engine, service.settings, service},
      errands_(service.errands),
      folders_(service.loop, [this] { ask_for_scan(Scan::kChanged); }),
      report_deadline_(service.loop, [] {}) {
  PrivateCopy::remove_leftovers();
}

void Supervisor::reload(std::function<void(const Changes&)> done) {
  Reload& pending = reloads_.emplace_back(Reload{{}, std::move(done)});
  for (const PluginRunners& plugin : plugins_) {
    if (!plugin.tasks().empty()) pending.builds_before[plugin.name()] = plugin.builds_promoted();
  }
  publish();
  ask_for_scan(Scan::kAll);
}

void Supervisor::configure_pools() {
  const settings::Resources& resources = context_.settings.resources;
  context_.budget.set_limits(resources.cpus, resources.memory);
  for (PluginRunners& plugin : plugins_) plugin.configure_pool();
}

void Supervisor::ask_for_scan(Scan scan) {
  wanted_scan_ = std::max(wanted_scan_, scan);
  if (!is_scanning_ && !stopping_) start_scan();
}

void Supervisor::start_scan() {
  Readings files;
  for (const PluginFile& file : folders_.scan(context_.settings)) {
    files.emplace_back(file.name, Reading{file.source, known_fingerprint(file.name)});
  }
  wanted_scan_ = Scan::kNone;
  names_were_freed_ = false;
  is_scanning_ = true;
  errands_.run([this, files]() mutable -> io::Handler {
    for (auto& [name, file] : files) file = read_if_changed(file.source, file.fingerprint);
    return [this, files = std::move(files)] {
      is_scanning_ = false;
      if (!stopping_) finish_scan(files);
      if (wanted_scan_ != Scan::kNone) ask_for_scan(wanted_scan_);
    };
  });
}

// Nothing for a file that is to be read even if it has not changed.
std::string Supervisor::known_fingerprint(const std::string& name) {
  const bool name_is_free = names_were_freed_ && in_conflict_.erase(name) > 0;
  const auto plugin = std::ranges::find(plugins_, name, &PluginRunners::name);
  if (wanted_scan_ == Scan::kAll || name_is_free || plugin == plugins_.end()) return {};
  return plugin->fingerprint();
}

void Supervisor::finish_scan(const Readings& files) {
  bool lost_tasks = false;
  for (PluginRunners& plugin : plugins_) {
    if (std::ranges::contains(files | std::views::keys, plugin.name())) continue;
    if (!plugin.tasks().empty()) log::info("plugin {} removed", plugin.name());
    lost_tasks |= !plugin.tasks().empty();
    plugin.withdraw();
  }
  if (lost_tasks) publish();
  for (const auto& [name, file] : files) {
    auto plugin = std::ranges::find(plugins_, name, &PluginRunners::name);
    if (plugin == plugins_.end()) plugin = plugins_.emplace(plugin, context_, name);
    plugin->follow(file);
  }
}

// Whether every plugin has loaded or failed once.
bool Supervisor::is_settled() const {
  return !is_scanning_ && std::ranges::none_of(plugins_, is_on_first_try);
}

bool Supervisor::review() {
  const bool buried = bury_overdue_runners();
  const bool promoted = promote_candidates();
  if (names_were_freed_ && !in_conflict_.empty()) ask_for_scan(Scan::kChanged);
  for (PluginRunners& plugin : plugins_) plugin.review();
  // A plugin that is loading may have them, as after a file was renamed.
  const bool fails_jobs = tasks_were_lost_ && is_settled();
  if (fails_jobs) {
    tasks_were_lost_ = false;
    context_.engine.fail_orphans();
  }
  if (!reloads_.empty()) finish_reloads();
  if (!report_waiters_.empty()) finish_reports();
  return buried || promoted || fails_jobs;
}

bool Supervisor::flush() {
  bool made_room = false;
  for (PluginRunners& plugin : plugins_) {
    plugin.for_each_process([&made_room](RunnerProcess& runner) { made_room |= runner.flush(); });
  }
  return made_room;
}

bool Supervisor::promote_candidates() {
  // At the start all wait for each other, so that a contested name does not go to the fastest.
  if (starting_ && std::ranges::any_of(plugins_, is_on_first_try)) return false;
  bool promoted = false;
  for (PluginRunners& plugin : plugins_) {
    if (plugin.ready_candidate() == nullptr) continue;
    if (const std::string conflict = find_conflict(plugin); !conflict.empty()) {
      plugin.reject(conflict, false);
      in_conflict_.insert(plugin.name());
      continue;
    }
    const std::uint64_t before = plugin.builds_promoted();
    plugin.promote();
    if (plugin.builds_promoted() != before) publish();
    promoted = true;
  }
  return promoted;
}

std::string Supervisor::find_conflict(const PluginRunners& plugin) const {
  for (const TaskEntry& task : plugin.ready_candidate()->tasks()) {
    for (const PluginRunners& other : plugins_) {
      if (&other == &plugin || !std::ranges::contains(other.tasks(), task.name, &TaskEntry::name)) {
        continue;
      }
      return fmt::format("the plugin {} already has the task {}", other.name(),
                         quoted_name(task.name));
    }
  }
  return {};
}

void Supervisor::apply_policies() {
  context_.engine.set_policies([this](std::string_view name) {
    const auto task = tasks_.find(std::string(name));
    return context_.settings.policy_of(
        name, task != tasks_.end() ? task->second.declared : engine::TaskPolicy());
  });
}

void Supervisor::publish() {
  const auto earlier = std::exchange(tasks_, {});
  std::map<std::string, engine::Assignment> assignments;
  for (const PluginRunners& plugin : plugins_) {
    std::uint32_t entry = 0;
    const auto add = [&](const std::string& name, const std::string& description,
                         const std::string& parameters) {
      tasks_[name] = {name, description, parameters, &plugin, entry};
      assignments.insert_or_assign(name, engine::Assignment{plugin.group(), entry});
    };
    for (const TaskEntry& task : plugin.tasks()) {
      if (context_.settings.commands.contains(task.name)) {
        log::warn("the command {} hides the task of the plugin {}", quoted_name(task.name),
                  plugin.name());
      } else {
        add(task.name, task.description, task.parameters);
        tasks_[task.name].declared = task.declared;
      }
      if (task.name == kExecTask) {
        for (const auto& [name, command] : context_.settings.commands) {
          add(name, command.description, commands::parameters_json(command));
        }
      }
      ++entry;
    }
  }
  apply_policies();
  context_.engine.assign_tasks(assignments);
  const auto remains = [this](const auto& task) { return tasks_.contains(task.first); };
  if (std::ranges::all_of(earlier, remains)) return;
  names_were_freed_ = true;
  tasks_were_lost_ = true;
}

void Supervisor::finish_reloads() {
  if (!is_settled()) return;
  starting_ = false;
  const Changes remarks = review_settings();
  for (const Reload& pending : std::exchange(reloads_, {})) {
    Changes changes = remarks;
    for (const PluginRunners& plugin : plugins_) {
      const auto before = pending.builds_before.find(plugin.name());
      if (before == pending.builds_before.end()) {
        if (!plugin.tasks().empty()) changes.added.push_back(plugin.name());
      } else if (plugin.tasks().empty()) {
        changes.removed.push_back(plugin.name());
      } else if (before->second != plugin.builds_promoted()) {
        changes.replaced.push_back(plugin.name());
      }
      if (!plugin.error().empty()) changes.errors.push_back(plugin.error());
    }
    pending.done(changes);
  }
}

Changes Supervisor::review_settings() const {
  std::vector<std::string> names;
  names.reserve(plugins_.size());
  for (const PluginRunners& plugin : plugins_) names.push_back(plugin.name());
  const auto unknown = settings::find_unknown_names(context_.settings, keys_of(tasks_), names);
  Changes remarks{.errors = unknown.errors, .warnings = context_.settings.doubts};
  std::ranges::copy(unknown.warnings, std::back_inserter(remarks.warnings));
  for (const std::string& error : remarks.errors) log::error("{}", error);
  for (const std::string& warning : remarks.warnings) log::warn("{}", warning);
  return remarks;
}

void Supervisor::refresh_reports(io::Handler done) {
  next_report_waiters_.push_back(std::move(done));
  if (report_waiters_.empty()) request_reports();
}

// Whoever asks while reports are on their way gets the next ones, so none is older than its call.
void Supervisor::request_reports() {
  report_waiters_ = std::exchange(next_report_waiters_, {});
  for (const PluginRunners& plugin : plugins_) {
    if (plugin.serving() != nullptr) plugin.serving()->request_report();
  }
  report_deadline_.start(kTimeToReport);
}

void Supervisor::finish_reports() {
  const auto owes = [](const PluginRunners& plugin) {
    return plugin.serving() != nullptr && plugin.serving()->owes_report();
  };
  while (!report_waiters_.empty()) {
    if (report_deadline_.pending() && std::ranges::any_of(plugins_, owes)) return;
    report_deadline_.cancel();
    for (const io::Handler& done : report_waiters_) done();
    report_waiters_.clear();
    if (!next_report_waiters_.empty()) request_reports();
  }
}

void Supervisor::watch_child(pid_t pid, std::function<void(int)> on_end) {
  other_children_[pid] = std::move(on_end);
}

void Supervisor::reap_children() {
  int status = 0;
  for (pid_t pid = 0; (pid = ::waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
    RunnerProcess* runner = find_runner(pid);
    if (WIFSTOPPED(status) || WIFCONTINUED(status)) {
      if (runner != nullptr) runner->set_stopped(WIFSTOPPED(status));
    } else if (runner != nullptr) {
      kill_leftovers(*runner);
      runner->bury(status);
    } else if (const auto other = other_children_.extract(pid)) {
      other.mapped()(status);
    }
  }
}

RunnerProcess* Supervisor::find_runner(pid_t pid) {
  RunnerProcess* found = nullptr;
  for (PluginRunners& plugin : plugins_) {
    plugin.for_each_process([&](RunnerProcess& runner) {
      if (runner.pid() == pid && runner.status() != RunnerProcess::Status::kDead) found = &runner;
    });
  }
  return found;
}

bool Supervisor::bury_overdue_runners() {
  bool buried = false;
  for (PluginRunners& plugin : plugins_) {
    plugin.for_each_process([&](RunnerProcess& runner) {
      if (!runner.is_overdue()) return;
      kill_leftovers(runner);
      runner.bury_overdue();
      buried = true;
    });
  }
  return buried;
}

// One that is overdue still has its children. They are found through it, since it is not spared.
void Supervisor::kill_leftovers(RunnerProcess& ended) {
  std::set<pid_t> spared;
  for (const auto& [child, on_end] : other_children_) spared.insert(child);
  for (PluginRunners& plugin : plugins_) {
    plugin.for_each_process([&](const RunnerProcess& runner) {
      if (&runner != &ended) spared.insert(runner.pid());
    });
  }
  orphans_.kill_those_of(ended.pid(), ended.sessions(), spared);
}

void Supervisor::tidy() {
  context_.json.shrink();
  for (PluginRunners& plugin : plugins_) plugin.for_each_process(std::mem_fn(&RunnerProcess::tidy));
}

void Supervisor::stop() {
  if (stopping_) return;
  stopping_ = true;
  for (PluginRunners& plugin : plugins_) {
    plugin.withdraw();
    plugin.for_each_process([](RunnerProcess& runner) {
      if (runner.job_count() > 0) runner.kill("the daemon stopped", true);
    });
    plugin.review();
  }
}

bool Supervisor::has_processes() const {
  return std::ranges::any_of(plugins_, &PluginRunners::has_processes);
}

}  // namespace jobmill::supervisor
