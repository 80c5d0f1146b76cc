// logs: a durable job's stored output.
#include "base/units.hpp"
#include "cli/commands.hpp"
#include "cli/formats.hpp"
#include "cli/job_display.hpp"
#include "cli/selection.hpp"
#include "cli/tail.hpp"

namespace jobmill::cli {
namespace {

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

struct Replay {
  bool follows = false;
  std::optional<std::size_t> after_seq;
  std::optional<std::size_t> tail;
  Format format = Format::kPlain;
};

int replay(Session& session, ObjectText params, const Replay& how) {
  AttemptMarks marks(session.call("get", params));
  const bool json = how.format == Format::kJson;
  const auto show = [&](const Message& message) {
    if (!json) marks.mark_up_to(static_cast<std::size_t>(message.body["attempt"].number()));
    show_notification(message, how.format);
    if (message.method == "output") params.json("after_seq", message.body["seq"].text());
  };
  if (how.after_seq) params.json("after_seq", std::to_string(*how.after_seq));
  if (how.tail) {
    Tail tail(*how.tail, json);
    const auto keep = [&](const Message& message) { tail.add(message.body); };
    const Reply end = session.call("logs", params, keep);
    for (const std::string& piece : tail.take()) {
      show({.method = "output", .body = JsonView(piece)});
    }
    params.json("after_seq", end["last_seq"].text());
  }
  if (how.follows) {
    params.json("follow", "true");
    session.ride_out_restarts([&] { session.call("logs", params, show); });
  } else if (!how.tail) {
    session.call("logs", params, show);
  }
  if (!json) marks.mark_up_to(marks.known_attempts());
  show_status("");
  return kSuccess;
}

}  // namespace

int logs_command(CommandLine& line) {
  Replay how;
  line.flag("-f,--follow", "Go on until the job ends", how.follows);
  line.option("--tail", "N", "Start with the last N lines",
              [&](const std::string& value) { how.tail = parse_count(value); });
  line.option("--after-seq", "N", "Skip the first N pieces of output",
              [&](const std::string& value) { how.after_seq = parse_count(value); });
  Selection selection(line);
  how.format = format_of(line);
  Session session(line);
  return for_each_id(selection.ids(session), [&](const std::string& id) {
    return replay(session, selection.naming(id), how);
  });
}

}  // namespace jobmill::cli
