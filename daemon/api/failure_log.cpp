#include "api/failure_log.hpp"

#include "base/exec_task.hpp"
#include "base/text.hpp"
#include "protocol/json_text.hpp"

namespace jobmill::api {
namespace {

// Hiding the others would only make a message unreadable.
bool may_be_secret(std::string_view name, std::string_view value) {
  constexpr std::size_t kShortestSecret = 4;
  constexpr std::size_t kLongestPlainWord = 7;
  static const auto kPublicNames =
      split("PATH HOME PWD OLDPWD TMPDIR USER LOGNAME SHELL TERM LANG TZ _", ' ');
  static const auto kSignsOfSecrets = split("KEY TOKEN SECRET PASS PIN AUTH CRED", ' ');
  const auto is_in_name = [name](std::string_view sign) { return name.contains(sign); };
  if (value.size() < kShortestSecret || std::ranges::contains(kPublicNames, name)) return false;
  return value.size() > kLongestPlainWord || std::ranges::any_of(kSignsOfSecrets, is_in_name);
}

// Longer values go first, since one may hold another.
std::string with_values_hidden(std::string text, const settings::Environment& environment) {
  std::vector<std::string_view> secrets;
  for (const auto& [name, value] : environment) {
    for (const std::string_view line : split(value, '\n')) {
      if (may_be_secret(name, line)) secrets.push_back(line);
    }
  }
  std::ranges::sort(secrets, std::greater(), &std::string_view::size);
  for (const std::string_view secret : secrets) text = replaced(text, secret, "(hidden)");
  return text;
}

}  // namespace

void FailureLog::write(engine::JobView job, const engine::Failure& failure) {
  log::Throttle& throttle = throttles_[&job.task()];
  if (!throttle.has_room()) return;
  // A program may have printed its environment, which records hide too.
  std::string cause = failure.message;
  if (failure.kind == engine::Kind::kExit) {
    cause = job.args().empty()
                ? "see its record"  // which values to hide is only on disk
                : with_values_hidden(std::string(first_line(cause)), environment_of(job));
  }
  throttle.write(
      log::Level::kWarning,
      fmt::format("attempt {} failed: {}: {}{}{}", failure.attempt, name_of(failure.kind), cause,
                  failure.backtrace.empty() ? "" : "\n", failure.backtrace),
      {job.task().name, job.request_id()});
}

void FailureLog::write_rerun(engine::JobView job, const engine::Failure& cause) {
  if (!reruns_.has_room()) return;
  reruns_.write(log::Level::kInfo,
                fmt::format("attempt {} was interrupted, and the job runs again: {}", cause.attempt,
                            cause.message),
                {job.task().name, job.request_id()});
}

settings::Environment FailureLog::environment_of(engine::JobView job) const {
  const std::string& task = job.task().name;
  settings::Environment environment;
  if (const auto command = settings_.commands.find(task); command != settings_.commands.end()) {
    environment = command->second.env;
  } else if (task == kExecTask) {
    protocol::JsonReader reader(protocol::kDeepestRecord);
    const protocol::JsonValue given = reader.read(job.args())["env"];
    if (given.is_object()) {
      given.for_each_member([&environment](std::string_view name, protocol::JsonValue value) {
        environment.emplace(name, value.string_or_empty());
      });
    }
  }
  const settings::Environment& of_runner = settings_.plugin(kExecTask).environment;
  environment.insert(of_runner.begin(), of_runner.end());
  return environment;
}

}  // namespace jobmill::api
