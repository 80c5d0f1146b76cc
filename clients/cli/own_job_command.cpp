// job: what a command can do with the job that runs it. The connection presents that job's token.
#include <sysexits.h>

#include <map>

#include "base/error.hpp"
#include "base/json_object.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/commands.hpp"
#include "cli/job_arguments.hpp"
#include "cli/job_options.hpp"
#include "cli/output.hpp"

namespace jobmill::cli {
namespace {

// Any code but 0 would do, so that `|| exit` and `set -e` end the script.
int exit_code_for(const Reply& reply) { return reply["run_ends"] ? EX_TEMPFAIL : kSuccess; }

int give_result(CommandLine& line) {
  const Words words = line.parse_value();
  if (words.empty()) throw Error("give the value as JSON, or - for stdin");
  const ObjectText params = ObjectText().json("value", json_option(words.front()));
  return exit_code_for(Session(line).call("job.result", params));
}

int give_progress(CommandLine& line) {
  const Words words = line.parse(2);
  if (words.empty()) throw Error("give a fraction from 0 to 1, and perhaps a note");
  ObjectText params;
  params.json("fraction", json_scalar(parse_number(words.front())));
  if (words.size() > 1) params.bytes("note", words.back());
  return exit_code_for(Session(line).call("job.progress", params));
}

int give_failure(CommandLine& line) {
  ObjectText params;
  line.flag("--permanent", "Use no retry", [&] { params.json("permanent", "true"); });
  line.option(
      "--retry-after", "DURATION", "Try again after this long, whatever the backoff",
      [&](const std::string& value) { params.seconds("retry_after", parse_duration(value)); });
  line.exclusive("--permanent", "--retry-after");
  const Words words = line.parse(1);
  if (words.empty()) throw Error("say why the job fails");
  Session(line).call("job.fail", params.bytes("message", words.front()));
  return kFailure;
}

int spawn_child(CommandLine& line) {
  JobArguments arguments(line);
  JobOptions options(line, JobOptions::Scope::kChild);
  const Words words = line.parse();
  if (words.empty()) throw Error("name the child's task");
  const std::string args = arguments.text(std::span(words).subspan(1));
  Session session(line);
  return exit_code_for(
      session.call("job.spawn", options.for_submit(session, words.front()).json("args", args)));
}

void print_outcomes(Session& session) {
  ObjectText place;
  std::string storage;
  const char* separator = "";
  do {
    const Reply page = session.call("job.outcomes", place);
    for (const JsonView outcome : page["outcomes"].elements()) {
      print(Stream::kOut, std::exchange(separator, ","));
      print(Stream::kOut, terminal_safe(outcome.text(), storage));
    }
    place.json("cursor", page["cursor"].text());
  } while (place["cursor"]);
}

int gather_children(CommandLine& line) {
  bool counts_only = false;
  line.flag("--counts", "Leave out the outcomes", counts_only);
  line.parse(0);
  Session session(line);
  const Reply counts = session.call("job.gather");
  if (counts["run_ends"]) return exit_code_for(counts);
  if (counts_only) {
    print_line(counts.json().text());
    return kSuccess;
  }
  print(Stream::kOut, ObjectText().merge(counts.json()).opening("outcomes") + '[');
  print_outcomes(session);
  print_line("]}");
  return kSuccess;
}

int use_checkpoint(CommandLine& line) {
  const Words words = line.parse_value();
  if (words.empty()) {
    print_json_line(Session(line).call("job.last_checkpoint")["data"].text());
    return kSuccess;
  }
  const ObjectText params = ObjectText().json("data", json_option(words.front()));
  return exit_code_for(Session(line).call("job.checkpoint", params));
}

}  // namespace

int job_command(CommandLine& line) {
  const std::map<std::string, int (*)(CommandLine&)> actions{
      {"result", give_result}, {"progress", give_progress}, {"fail", give_failure},
      {"spawn", spawn_child},  {"gather", gather_children}, {"checkpoint", use_checkpoint}};
  const std::string name = line.take_action();
  if (const auto action = actions.find(name); action != actions.end()) return action->second(line);
  line.parse();  // for --help
  throw Error("expected result, progress, fail, spawn, gather or checkpoint" +
              suggestion(name, keys_of(actions)));
}

}  // namespace jobmill::cli
