#include "cli/map_report.hpp"

#include "base/exec_task.hpp"
#include "base/json_object.hpp"
#include "cli/formats.hpp"
#include "cli/job_display.hpp"

namespace jobmill::cli {

MapReport::Slot MapReport::open(std::size_t line, std::string_view arguments) {
  if (free_.empty()) {
    entries_.emplace_back();
    free_.push_back(entries_.size());
  }
  const Slot slot = free_.back();
  free_.pop_back();
  Entry& job = entry(slot);
  job.line = line;
  job.arguments = arguments;
  job.attempt = 0;
  job.has_output = job.is_cut = job.ended = false;
  open_bytes_ += arguments.size();
  ++opened_;
  if (style_.ordered) order_.push_back(slot);
  return slot;
}

void MapReport::note_attempt(Entry& job, JsonView number) {
  const auto attempt = static_cast<std::uint32_t>(number.number());
  if (job.attempt == attempt) return;
  job.attempt = attempt;
  spool_.discard(job.out);
  job.has_output = job.is_cut = false;
}

void MapReport::add_output(Slot slot, JsonView piece) {
  Entry& job = entry(slot);
  note_attempt(job, piece["attempt"]);
  const JsonView data = piece["data"];
  if (piece["truncated"].is_true()) {
    job.is_cut = true;
    return;
  }
  if (!style_.raw) {
    if (!job.has_output) hold_heading(job);
    hold_json(job, std::exchange(job.has_output, true) ? "," : R"("output":[)");
    hold_json(job, data.text());
  } else if (const auto output = as_command_output(data)) {
    spool_.append(output->stream == Stream::kOut ? job.out : job.error, output->bytes);
  }
}

void MapReport::note_ignored(JsonView joining) {
  if (!joining["ignored"]) return;
  if (joined_otherwise_ == 0) first_ignored_ = format_list(joining["ignored"]);
  ++joined_otherwise_;
}

void MapReport::finish(Slot slot, JsonView result) {
  if (style_.detached && result["joined"].is_true()) {
    ++joined_;
    note_ignored(result);
  }
  const std::string_view state = result["state"].text();
  if (state == R"("failed")" || state == R"("cancelled")") ++unsuccessful_jobs_;
  Entry& job = entry(slot);
  if (job.attempt != 0) note_attempt(job, result["attempts"]);
  if (!style_.detached && !succeeded(result)) {
    end(slot, result, "the job " + describe_failure(result));
  } else if (output_was_cut(result)) {
    end(slot, result, std::string(kOutputWasCut));
  } else {
    end(slot, result, job.is_cut ? "the job succeeded, but its stored output was cut" : "");
  }
}

void MapReport::fail_input(Slot slot, const char* message) {
  fail_without_job(slot, "bad_input", message);
}

void MapReport::fail_refused(Slot slot, const client::Refusal& refusal) {
  refused_ = true;
  fail_without_job(slot, refusal.reason(), refusal.what());
}

void MapReport::fail_without_job(Slot slot, const std::string& kind, const char* message) {
  const std::string error = ObjectText().bytes("kind", kind).bytes("message", message).text();
  JsonObject outcome;
  outcome.text("state", "failed").scalar("attempts", 0).raw("error", error);
  end(slot, JsonView(outcome.close()), message);
}

void MapReport::hold_json(Entry& job, std::string_view text) {
  spool_.append(job.out, terminal_safe(text, scratch_));
}

void MapReport::hold_heading(Entry& job) {
  spool_.append(job.out, R"({"line":)");
  spool_.append(job.out, std::to_string(job.line));
  if (!job.arguments.empty()) {
    spool_.append(job.out, R"(,"args":)");
    hold_json(job, job.arguments);
  }
  spool_.append(job.out, ",");
}

void MapReport::end(Slot slot, JsonView result, const std::string& failure) {
  Entry& job = entry(slot);
  if (!style_.raw) {
    if (job.has_output) {
      spool_.append(job.out, "],");
    } else {
      hold_heading(job);
    }
    if (job.is_cut) spool_.append(job.out, R"("truncated":true,)");
    hold_json(job, result.text().substr(1));
    spool_.append(job.out, "\n");
  }
  if (!failure.empty()) {
    ++failed_;
    spool_.append(job.error, message_line("line " + std::to_string(job.line) + ": " + failure));
  }
  job.ended = true;
  ++ended_;
  if (!style_.ordered) release(slot);
  for (; !order_.empty() && entry(order_.front()).ended; order_.pop_front()) {
    release(order_.front());
  }
}

void MapReport::release(Slot slot) {
  Entry& job = entry(slot);
  spool_.release(job.out, Stream::kOut);
  spool_.release(job.error, Stream::kError);
  open_bytes_ -= job.arguments.size();
  job.arguments.clear();
  if (job.arguments.capacity() > kKiB) job.arguments.shrink_to_fit();
  free_.push_back(slot);
}

client::Deadline MapReport::show_progress(std::optional<double> input_fraction) {
  constexpr Duration kInterval = ProgressLine::kInterval;
  if (style_.quiet || !is_terminal(Stream::kError) || opened_ == 0) return client::kNoDeadline;
  const Instant now = Clock::now();
  if (now < shown_at_ + kInterval) return shown_at_ + kInterval;
  shown_at_ = now;
  const double share_ended = static_cast<double>(ended_) / static_cast<double>(opened_);
  progress_.show(
      {ended_, failed_, input_fraction.transform([&](double read) { return read * share_ended; })});
  return now + kInterval;
}

int MapReport::conclude(bool complete) {
  show_status("");
  // These have ended behind one that now never will.
  for (const Slot slot : std::exchange(order_, {})) {
    if (entry(slot).ended && style_.halts) release(slot);
  }
  std::string text = format_counted(ended_, "line") + " in " + format_duration(progress_.elapsed());
  text += ": " + std::to_string(ended_ - failed_ - joined_);
  text += style_.detached ? " added, " + std::to_string(joined_) + " already there" : " succeeded";
  text += ", " + std::to_string(failed_) + " failed";
  if (!complete) text += "; stopped with " + std::to_string(opened_ - ended_) + " in flight";
  if (!style_.quiet || failed_ > 0) say(text);
  if (joined_otherwise_ > 0) {
    say(format_counted(joined_otherwise_, "line") + " had been stored before with another " +
        first_ignored_ + ", which stays; use a new tag for new work");
  }
  if (refused_) return kRefusedOrUnreachable;
  return failed_ > 0 ? kFailure : kSuccess;
}

}  // namespace jobmill::cli
