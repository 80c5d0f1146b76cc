// schedules: lists them, and sets, removes or starts one.
#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/formats.hpp"
#include "cli/job_arguments.hpp"
#include "cli/job_options.hpp"
#include "cli/output.hpp"
#include "cli/table.hpp"

namespace jobmill::cli {
namespace {

void print_schedules(const std::vector<JsonView>& entries) {
  Table table({"NAME", "USER", "CRON", "TIMEZONE", "TASK", "NEXT", "LAST", "LAST JOB"});
  for (const JsonView entry : entries) {
    table.add(
        {entry["name"].string(), entry["user"].string(), entry["cron"].string(),
         entry["timezone"].string(), entry["task"].string(), format_local_time(entry["next_at"]),
         format_local_time(entry["last_at"]),
         entry["last_request_id"].string() + (entry["running"].is_true() ? " (running)" : "")});
  }
  table.print();
}

int set_schedule(CommandLine& line, ObjectText& params) {
  line.option("--timezone", "ZONE", "Such as Europe/Paris; default: the daemon's",
              [&](const std::string& value) { params.bytes("timezone", value); });
  line.flag("--no-catch-up", "Do not make up for a missed run",
            [&] { params.json("catch_up", "false"); });
  JobArguments arguments(line);
  JobOptions options(line, JobOptions::Scope::kSchedule);
  const Words words = line.parse();
  if (words.size() < 3) throw Error("expected set NAME CRON TASK [ARGS]");
  params.bytes("name", words[0]).bytes("cron", words[1]);
  params.json("args", arguments.text(std::span(words).subspan(3)));
  Session session(line);
  const std::string job = options.for_submit(session, words[2]).text();
  return show_reply(line, session.call("schedules.set", params.merge(JsonView(job))),
                    [](JsonView entry) { print_schedules({entry}); });
}

}  // namespace

int schedules_command(CommandLine& line) {
  const std::string action = line.take_action();
  ObjectText params;
  line.option("--user", "NAME", "Of this user, for an operator",
              [&](const std::string& value) { params.bytes("user", value); });
  if (action == "set") return set_schedule(line, params);
  const Words words = line.parse(1);
  if (action.empty() && words.empty()) {
    return show_reply(line, Session(line).call("schedules", params),
                      [](JsonView result) { print_schedules(result["schedules"].elements()); });
  }
  if (words.empty() || (action != "run" && action != "remove")) {
    throw Error("expected nothing, 'run NAME', 'remove NAME' or 'set NAME CRON TASK'");
  }
  const Reply reply = Session(line).call("schedules." + action, params.bytes("name", words[0]));
  return show_reply(line, reply, [&](JsonView result) {
    if (action == "run") return print_json_line(result["request_id"].string());
    if (!result["removed"].is_true()) say("there was no schedule " + quoted_name(words[0]));
  });
}

}  // namespace jobmill::cli
