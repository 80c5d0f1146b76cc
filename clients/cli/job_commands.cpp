// wait, logs, cancel, retry, update and delete: jobs that were started earlier.
#include "base/error.hpp"
#include "base/units.hpp"
#include "cli/commands.hpp"
#include "cli/formats.hpp"
#include "cli/job_arguments.hpp"
#include "cli/job_display.hpp"
#include "cli/selection.hpp"

namespace jobmill::cli {
namespace {

Reply wait_until(Session& session, ObjectText params, client::Deadline deadline) {
  std::optional<Reply> reply;
  const auto wait = [&] {
    if (deadline != client::kNoDeadline) {
      const auto left = std::max<Duration>(deadline - Clock::now(), Duration::zero());
      params.seconds("timeout", std::chrono::ceil<std::chrono::milliseconds>(left));
    }
    reply = session.call("wait", params);
  };
  session.ride_out_restarts(wait, deadline);
  return *reply;
}

// A misspelt tag must not look like finished work.
int with_nothing_to_wait_for(bool is_allowed) {
  if (is_allowed) return kSuccess;
  say("no job matches; with --allow-empty that counts as a success");
  return kRefusedOrUnreachable;
}

int show_wait_counts(const Reply& counts, bool json) {
  const auto count = static_cast<std::size_t>(counts["count"].number());
  print_line(json ? std::string(counts.json().text())
                  : format_counted(count, "job") + ": " + counts["succeeded"].string() +
                        " succeeded, " + counts["failed"].string() + " failed, " +
                        counts["cancelled"].string() + " cancelled");
  return counts["succeeded"].number() == counts["count"].number() ? kSuccess : kFailure;
}

// Goes on after a refusal for one job, and returns the worst exit code.
int for_each_id(const Words& ids, const std::function<int(const std::string&)>& action) {
  int code = kSuccess;
  for (const std::string& id : ids) {
    try {
      code = std::max(code, action(id));
    } catch (const client::Refusal& refusal) {
      say(refusal.what());
      code = kRefusedOrUnreachable;
    }
  }
  return code;
}

// Says on stderr where each attempt's output begins, for a job that has had more than one.
class AttemptMarks {
 public:
  explicit AttemptMarks(Reply record) : record_(std::move(record)) {}

  void mark_up_to(std::size_t attempt) {
    if (attempt <= marked_ || std::max(attempt, known_attempts()) < 2) return;
    for (const JsonView error : record_["errors"].elements()) {
      const auto failed = static_cast<std::size_t>(error["attempt"].number());
      if (failed <= marked_ || failed > attempt) continue;
      mark(failed, describe_attempt(error));
    }
    if (marked_ == attempt) return;
    mark(attempt, attempt == known_attempts() ? format_local_time(record_["started_at"]) : "");
  }

  std::size_t known_attempts() const {
    return static_cast<std::size_t>(record_["attempts"].number());
  }

 private:
  void mark(std::size_t attempt, const std::string& detail) {
    marked_ = attempt;
    say("attempt " + std::to_string(attempt) + (detail.empty() ? "" : ", ") + detail);
  }

  const Reply record_;
  std::size_t marked_ = 0;
};

int replay(Session& session, ObjectText params, AttemptMarks marks, bool json) {
  const auto show = [&](const Message& message) {
    if (!json) marks.mark_up_to(static_cast<std::size_t>(message.body["attempt"].number()));
    show_notification(message, json);
    if (message.method == "output") params.json("after_seq", message.body["seq"].text());
  };
  const auto call = [&] { session.call("logs", params, show); };
  if (params["follow"]) {
    session.ride_out_restarts(call);
  } else {
    call();
  }
  if (!json) marks.mark_up_to(marks.known_attempts());
  show_status("");
  return kSuccess;
}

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

int wait_command(CommandLine& line) {
  client::Deadline deadline = client::kNoDeadline;
  line.option("--timeout", "DURATION", "Give up after this long; 0 only looks",
              [&](const std::string& value) { deadline = Clock::now() + parse_duration(value); });
  bool allows_empty = false;
  line.flag("--allow-empty", "Succeed if no job matches", allows_empty);
  Selection selection(line);
  Session session(line);
  session.expect_answers_by(deadline);
  if (selection.by_filter()) {
    const Reply counts = wait_until(session, selection.filter(), deadline);
    const int code = show_wait_counts(counts, line.json());
    return counts["count"].number() > 0 ? code : with_nothing_to_wait_for(allows_empty);
  }
  if (selection.ids(session).empty()) return with_nothing_to_wait_for(allows_empty);
  return for_each_id(selection.ids(session), [&](const std::string& id) {
    const Reply outcome = wait_until(session, selection.naming(id), deadline);
    return show_outcome(outcome.json(), line.json(), Shown::kNothing);
  });
}

int logs_command(CommandLine& line) {
  ObjectText options;
  line.flag("-f,--follow", "Go on until the job ends", [&] { options.json("follow", "true"); });
  line.option("--after-seq", "N", "Skip the first N pieces of output",
              [&](const std::string& value) {
                options.json("after_seq", std::to_string(parse_count(value)));
              });
  Selection selection(line);
  Session session(line);
  return for_each_id(selection.ids(session), [&](const std::string& id) {
    ObjectText params = selection.naming(id);
    AttemptMarks marks(session.call("get", params));
    return replay(session, params.merge(JsonView(options.text())), std::move(marks), line.json());
  });
}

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
