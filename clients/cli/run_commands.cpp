// run and submit: one job of any task.
#include <algorithm>

#include "base/error.hpp"
#include "cli/commands.hpp"
#include "cli/foreground.hpp"
#include "cli/job_arguments.hpp"
#include "cli/job_display.hpp"
#include "cli/job_options.hpp"

namespace jobmill::cli {
namespace {

Words parse_task_and_pairs(CommandLine& line) {
  Words words = line.parse();
  if (words.empty()) throw Error("name a task; 'jobmill tasks' lists them");
  return words;
}

bool runs_a_program(Session& session, const std::string& task) {
  const Reply reply = session.call("tasks");
  return std::ranges::any_of(reply["tasks"].elements(), [&](JsonView entry) {
    return entry["name"].string() == task && entry["command"].is_true();
  });
}

}  // namespace

int run_command(CommandLine& line) {
  JobArguments arguments(line);
  bool is_raw = false;
  offer_raw(line, is_raw);
  JobOptions options(line, JobOptions::Scope::kOneJob);
  options.offer_durable(line);
  const Words words = parse_task_and_pairs(line);
  const std::string args = arguments.text(std::span(words).subspan(1));

  Session session(line);
  ObjectText params = options.for_run(session, words.front());
  params.json("args", args);
  const Format format = format_of(line, is_raw);
  const Reply outcome = run_in_foreground(session, {std::move(params), format}).outcome;
  const bool is_command =
      looks_like_command_value(outcome.json()) && runs_a_program(session, words.front());
  return show_outcome(outcome.json(), format, is_command ? Shown::kProgramsOutput : Shown::kOutput);
}

int submit_command(CommandLine& line) {
  JobArguments arguments(line);
  JobOptions options(line, JobOptions::Scope::kOneJob);
  const Words words = parse_task_and_pairs(line);
  const std::string args = arguments.text(std::span(words).subspan(1));

  Session session(line);
  ObjectText params = options.for_submit(session, words.front());
  params.json("args", args);
  return submit_and_print(session, params, line.json());
}

}  // namespace jobmill::cli
