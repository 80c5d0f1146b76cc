// wait: for some jobs, or for all that match a filter.
#include "base/error.hpp"
#include "base/units.hpp"
#include "cli/commands.hpp"
#include "cli/formats.hpp"
#include "cli/job_display.hpp"
#include "cli/progress_line.hpp"
#include "cli/selection.hpp"

namespace jobmill::cli {
namespace {

Reply wait_until(Session& session, ObjectText params, client::Deadline deadline,
                 std::optional<Duration> longest = {}) {
  std::optional<Reply> reply;
  const auto wait = [&] {
    if (deadline != client::kNoDeadline || longest) {
      const auto left = std::clamp<Duration>(deadline - Clock::now(), Duration::zero(),
                                             longest.value_or(Duration::max()));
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

ProgressLine::Counts count_jobs(Session& session, const ObjectText& filter) {
  const Reply reply = session.call("count", filter);
  const double failed = reply["failed"].number();
  const double done = reply["succeeded"].number() + failed + reply["cancelled"].number();
  return {static_cast<std::size_t>(done), static_cast<std::size_t>(failed),
          done / std::max(reply["count"].number(), 1.0)};
}

// As `wait` takes a filter: jobs count whatever they come to.
ObjectText for_any_outcome(const ObjectText& filter) {
  const std::string text = filter.text();
  ObjectText wider;
  for (JsonMembers members{JsonView(text)}; members.next();) {
    const std::string_view key = members.key();
    const bool is_about_outcome = key == "state" || key == "error_kind" || key == "finished_since";
    if (!is_about_outcome) wider.json(key, members.value().text());
  }
  return wider;
}

// Counting many jobs is work for the daemon, so a count that takes long is made seldom.
Reply wait_with_progress(Session& session, const ObjectText& filter, client::Deadline deadline) {
  constexpr int kRestsForEachCount = 10;
  std::optional<ProgressLine> progress;
  Duration rest = ProgressLine::kInterval;
  while (Clock::now() + rest < deadline) {
    try {
      return wait_until(session, filter, deadline, rest);
    } catch (const client::Refusal& refusal) {
      if (refusal.reason() != "timeout") throw;
    }
    const Instant start = Clock::now();
    ProgressLine::Counts counts;
    session.ride_out_restarts([&] { counts = count_jobs(session, for_any_outcome(filter)); },
                              deadline);
    if (!progress) progress.emplace(counts.done);
    progress->show(counts);
    rest = std::max(ProgressLine::kInterval, kRestsForEachCount * (Clock::now() - start));
  }
  return wait_until(session, filter, deadline);
}

}  // namespace

int wait_command(CommandLine& line) {
  client::Deadline deadline = client::kNoDeadline;
  line.option("--timeout", "DURATION", "Give up after this long; 0 only looks",
              [&](const std::string& value) { deadline = Clock::now() + parse_duration(value); });
  bool allows_empty = false;
  line.flag("--allow-empty", "Succeed if no job matches", allows_empty);
  bool is_raw = false;
  offer_raw(line, is_raw);
  Selection selection(line);
  if (is_raw && selection.by_filter()) throw Error("--raw needs ids; a filter gives only counts");
  Session session(line);
  session.expect_answers_by(deadline);
  if (selection.by_filter()) {
    const Reply counts = is_terminal(Stream::kError)
                             ? wait_with_progress(session, selection.filter(), deadline)
                             : wait_until(session, selection.filter(), deadline);
    show_status("");
    const int code = show_wait_counts(counts, line.json());
    return counts["count"].number() > 0 ? code : with_nothing_to_wait_for(allows_empty);
  }
  if (selection.ids(session).empty()) return with_nothing_to_wait_for(allows_empty);
  return for_each_id(selection.ids(session), [&](const std::string& id) {
    const Reply outcome = wait_until(session, selection.naming(id), deadline);
    return show_outcome(outcome.json(), format_of(line, is_raw), Shown::kNothing);
  });
}

}  // namespace jobmill::cli
