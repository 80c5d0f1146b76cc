#include "settings/review.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/exec_task.hpp"
#include "base/text.hpp"
#include "protocol/users.hpp"
#include "settings/places.hpp"
#include "settings/sandbox.hpp"

namespace jobmill::settings {
namespace {

using Lines = std::vector<std::string>;

bool is_one_of(const commands::Template& word, std::string_view programs) {
  const std::filesystem::path program = word.pieces().front().literal;
  return word.is_literal() && std::ranges::contains(split(programs, ' '), program.filename());
}

// As [sh, -c, "convert {path}"] and [env, "{program}"] do.
bool runs_values_as_code(const commands::Command& command) {
  bool has_interpreter = false;
  bool code_is_next = false;
  for (const commands::Template& word : command.argv) {
    const std::string& text = word.pieces().front().literal;
    if (code_is_next && !word.is_literal()) return true;
    if (text == "--") continue;
    const bool names_script =
        has_interpreter && text.starts_with('-') && (text.ends_with('c') || text.ends_with('e'));
    code_is_next = names_script || is_one_of(word, "env nice nohup sudo xargs");
    has_interpreter |= is_one_of(word, "sh bash dash zsh python python3 perl ruby node");
  }
  return false;
}

// A command's own folder wins over that of any job.
void review_folder(const Settings& settings, const std::string& place, const std::string& task,
                   const engine::Options& options, Lines& doubts) {
  const auto command = settings.commands.find(task);
  if (options.cwd.empty() || command == settings.commands.end() || command->second.cwd.empty()) {
    return;
  }
  doubts.push_back(printable(place) + ".cwd has no effect, since the command has its own");
}

void review_names(const std::string& place, const Grant& grant, Lines& doubts) {
  for (const std::string& user : grant.users) {
    if (!protocol::find_user(user)) {
      doubts.push_back(place + ": there is no user " + quoted_name(user));
    }
  }
  for (const std::string& group : grant.groups) {
    if (protocol::find_group(group)) continue;
    doubts.push_back(place + ": there is no group " + quoted_name(group));
  }
}

void review_grant(const Settings& settings, const std::string& name, const Task& task,
                  Lines& doubts) {
  if (task.allow.empty()) return;
  const std::string place = fmt::format("tasks.{}.allow", printable(name));
  const auto doubt = [&](const std::string& text) { doubts.push_back(place + ": " + text); };
  review_names(place, task.allow, doubts);

  const std::string effect = fmt::format("this grant lets them run anything as {}",
                                         ::geteuid() == 0 ? "root" : "the daemon's user");
  if (name == kExecTask) doubt(effect + "; name the program under `commands`, and grant that");
  const auto command = settings.commands.find(name);
  if (command != settings.commands.end() && runs_values_as_code(command->second)) {
    doubt(effect + R"(; pass values after the script, and read them as "$1")");
  }
}

std::string no_such(std::string_view place, std::string_view kind, const std::string& name,
                    const Lines& names) {
  return fmt::format("{}: there is no {} {}{}", printable(place), kind, quoted_name(name),
                     suggestion(name, names));
}

void review_scheduled(const std::string& schedule, const engine::Blueprint& job, const Lines& tasks,
                      Lines& errors) {
  engine::for_each_proposal({job.task, job.args, job.options}, [&](const engine::Proposal& each) {
    if (each.options.remote || std::ranges::contains(tasks, each.task)) return;
    errors.push_back(no_such("schedules." + schedule, "task", std::string(each.task), tasks));
  });
}

}  // namespace

std::vector<std::string> find_doubts(const Settings& settings) {
  Lines doubts;
  review_names("roles.viewer", settings.roles.viewer, doubts);
  review_names("roles.support", settings.roles.support, doubts);
  for (const auto& [name, task] : settings.tasks) {
    review_grant(settings, name, task, doubts);
    review_folder(settings, "tasks." + name, name, task.policy.defaults, doubts);
  }
  for (const auto& [name, schedule] : settings.schedules) {
    review_folder(settings, "schedules." + name, schedule.job.task, schedule.job.options, doubts);
  }
  for (const auto& [name, command] : settings.commands) {
    if (is_sandboxed() && is_one_of(command.argv.front(), "sendmail mail mailx")) {
      doubts.push_back(fmt::format("commands.{}: {}", printable(name), kSendmailHint));
    }
  }
  for (const std::string& folder : settings.plugin_dirs) {
    const bool is_default = std::ranges::contains(default_places().plugin_dirs, folder);
    if (!is_default && ::access(folder.c_str(), F_OK) != 0) {
      doubts.push_back("plugin_dirs: there is no folder " + quoted_name(folder));
    }
  }
  return doubts;
}

UnknownNames find_unknown_names(const Settings& settings, const Lines& tasks,
                                const Lines& plugins) {
  UnknownNames unknown;
  const auto look_for = [&](const char* place, const char* kind, const std::string& name,
                            const Lines& names) {
    if (std::ranges::contains(names, name)) return;
    unknown.warnings.push_back(no_such(place, kind, name, names));
  };
  for (const auto& [name, plugin] : settings.plugins) look_for("plugins", "plugin", name, plugins);
  for (const std::string& name : settings.cluster.tasks) {
    look_for("cluster.tasks", "task", name, tasks);
  }
  for (const auto& [name, task] : settings.tasks) {
    const bool may_be_elsewhere = !settings.cluster.url.empty() && suggestion(name, tasks).empty();
    if (!may_be_elsewhere) look_for("tasks", "task", name, tasks);
  }
  for (const auto& [name, schedule] : settings.schedules) {
    review_scheduled(name, schedule.job, tasks, unknown.errors);
  }
  return unknown;
}

}  // namespace jobmill::settings
