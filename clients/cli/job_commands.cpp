// cancel, retry, update and delete: changes to jobs that were made earlier.
#include "base/error.hpp"
#include "base/units.hpp"
#include "cli/commands.hpp"
#include "cli/formats.hpp"
#include "cli/job_arguments.hpp"
#include "cli/output.hpp"
#include "cli/selection.hpp"

namespace jobmill::cli {
namespace {

struct Change {
  const char* method;
  const char* past_tense;
};

int change_jobs(CommandLine& line, Change change) {
  bool dry_run = false;
  line.flag("-n,--dry-run", "Only say what it would do", dry_run);
  Selection selection(line);
  Session session(line);
  const std::string verb = dry_run ? std::string("would ") + change.method : change.past_tense;
  if (selection.by_filter()) {
    ObjectText params = selection.filter();
    if (dry_run) params.json("dry_run", "true");
    const Reply reply = session.call(change.method, params);
    const auto count = static_cast<std::size_t>(reply["count"].number());
    print_line(line.json() ? std::string(reply.json().text())
                           : verb + ' ' + format_counted(count, "job"));
    if (!reply["skipped"]) return kSuccess;
    say("skipped " + reply["skipped"].string() + "; for the first, " + reply["cause"].string());
    return kRefusedOrUnreachable;
  }
  return selection.call_each(session, dry_run ? "get" : change.method, [&](JsonView record) {
    const std::string state = record["state"] ? record["state"].string() : change.past_tense;
    const std::string summary = record["request_id"].string() + ' ' + state;
    print_json_line(line.json() ? std::string(record.text())
                                : summary + (dry_run ? ", left as it is" : ""));
  });
}

}  // namespace

int cancel_command(CommandLine& line) { return change_jobs(line, {"cancel", "cancelled"}); }

int retry_command(CommandLine& line) { return change_jobs(line, {"retry", "reopened"}); }

int delete_command(CommandLine& line) { return change_jobs(line, {"delete", "deleted"}); }

int update_command(CommandLine& line) {
  ObjectText changes;
  line.option("--priority", "N", "Higher starts first", [&](const std::string& value) {
    changes.json("priority", std::to_string(parse_integer(value)));
  });
  line.option("--delay", "DURATION", "Start this long from now; 0 ends a backoff",
              [&](const std::string& value) { changes.seconds("delay", parse_duration(value)); });
  line.option("--at", "TIME", "Start at this RFC 3339 time",
              [&](const std::string& value) { changes.bytes("at", value); });
  line.option("--args", "JSON", "All of the new arguments; - reads stdin",
              [&](const std::string& value) { changes.json("args", json_option(value)); });
  line.exclusive("--delay", "--at");
  Selection selection(line);
  if (changes.empty()) throw Error("give any of --priority, --delay, --at and --args");
  selection.narrow_to_states({"waiting", "queued"});
  Session session(line);
  const auto show = [&](JsonView record) {
    print_json_line(line.json() ? std::string(record.text())
                                : record["request_id"].string() + " updated");
  };
  return selection.call_each(session, "update", show, changes);
}

}  // namespace jobmill::cli
