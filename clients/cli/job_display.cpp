#include "cli/job_display.hpp"

#include "base/exec_task.hpp"
#include "base/rfc3339.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/formats.hpp"

namespace jobmill::cli {
namespace {

bool is_bytes(JsonView value) { return value.is_string() || value["$bytes"].is_string(); }

// A search is much quicker than finding where a large value ends.
bool has_value(JsonView outcome, std::string_view json) {
  return outcome.text().contains(json) && outcome["value"].text() == json;
}

}  // namespace

std::optional<CommandOutput> as_command_output(JsonView data) {
  JsonMembers members(data);
  if (!members.next()) return std::nullopt;
  const std::string_view key = members.key();
  const JsonView value = members.value();
  const bool names_stream = key == "stdout" || key == "stderr";
  if (!names_stream || !is_bytes(value) || members.next()) return std::nullopt;
  return CommandOutput{key == "stdout" ? Stream::kOut : Stream::kError, value.string()};
}

Format format_of(const CommandLine& line, bool is_raw) {
  if (line.json()) return Format::kJson;
  return is_raw ? Format::kRaw : Format::kPlain;
}

void offer_raw(CommandLine& line, bool& is_raw) {
  line.flag("--raw", "Print a text or binary value as its bytes", is_raw);
  line.exclusive("--raw", "--json");
}

void show_notification(const Message& message, Format format) {
  constexpr std::size_t kBarWidth = 20;
  const JsonView body = message.body;
  if (message.method == "progress") {
    show_status(format_bar(body["fraction"].number(), kBarWidth) + "  " + body["note"].string());
  }
  say_if_waiting(message);
  if (message.method == "joined") show_ignored(body);
  if (message.method != "output") return;
  const JsonView data = body["data"];
  if (format == Format::kJson) {
    print_json_line(body.text());
  } else if (!data && body["truncated"].is_true()) {
    say("the stored output was cut here, to keep it within its size limit");
  } else if (const auto output = as_command_output(data)) {
    print(output->stream, output->bytes);
  } else if (format == Format::kRaw) {
    print(Stream::kError, printable(data.text()) + '\n');
  } else {
    print_json_line(data.text());
  }
}

void show_ignored(JsonView joining) {
  if (!joining["ignored"]) return;
  say("joined the job " + joining["request_id"].string() + ", which keeps its own " +
      format_list(joining["ignored"]));
}

bool succeeded(JsonView outcome) { return outcome["state"].text() == R"("succeeded")"; }

namespace {

// The message of a program's failure goes on with the last lines of its stderr.
std::string headline_of(JsonView error) {
  const std::string message = error["message"].string();
  return error["kind"].string() == "exit" ? std::string(first_line(message)) : message;
}

void print_indented(std::string_view lines, Stream stream) {
  for (const std::string_view line : split(lines, '\n')) {
    if (!line.empty()) print(stream, "    " + printable(replaced(line, "\t", "    ")) + '\n');
  }
}

void print_value(JsonView value, Format format) {
  if (format != Format::kRaw || (value && !is_bytes(value))) {
    print_json_line(value.text());
  } else if (!is_terminal(Stream::kOut)) {
    print(Stream::kOut, value.string());
  } else {
    const std::string bytes = value.string();
    for (const std::string_view line : split(bytes, '\n')) print_line(printable(line));
  }
}

}  // namespace

std::string describe_error(JsonView error) {
  return error ? error["kind"].string() + ": " + headline_of(error) : "";
}

std::string describe_attempt(JsonView error) {
  const auto started = parse_rfc3339(error["started_at"].string());
  const auto finished = parse_rfc3339(error["finished_at"].string());
  if (!started || !finished) return describe_error(error);
  const bool was_interrupted = error["kind"].string() == "interrupted";
  return format_local_time(error["started_at"]) +
         (was_interrupted ? ", interrupted after " : ", failed after ") +
         format_duration(*finished - *started) + ": " +
         (was_interrupted ? headline_of(error) : describe_error(error));
}

std::string describe_failure(JsonView outcome) {
  const JsonView error = outcome["error"];
  if (outcome["state"].string() != "failed") return "was " + outcome["state"].string();
  const auto attempts = static_cast<std::size_t>(
      std::max(outcome["attempts"].number() - error["reruns"].number(), 0.0));
  return "failed" + (attempts > 1 ? " after " + format_counted(attempts, "attempt") : "") + " (" +
         error["kind"].string() + "): " + headline_of(error);
}

void show_details(JsonView error, Stream stream) {
  print_indented(error["message"].string().substr(headline_of(error).size()), stream);
  print_indented(error["backtrace"].string(), stream);
}

int show_outcome(JsonView outcome, Format format, Shown shown) {
  const bool json = format == Format::kJson;
  show_status("");
  if (json) print_json_line(outcome.text());
  if (succeeded(outcome)) {
    if (!json && shown != Shown::kProgramsOutput) print_value(outcome["value"], format);
    if (output_was_cut(outcome)) say(kOutputWasCut);
    return kSuccess;
  }
  say("job " + outcome["request_id"].string() + ' ' + describe_failure(outcome));
  const bool has_shown_stderr =
      shown != Shown::kNothing && outcome["error"]["kind"].string() == "exit";
  if (!has_shown_stderr) show_details(outcome["error"], Stream::kError);
  return kFailure;
}

bool output_was_cut(JsonView outcome) {
  return has_value(outcome, R"({"exit_code":0,"truncated":true})");
}

bool looks_like_command_value(JsonView outcome) {
  return has_value(outcome, R"({"exit_code":0})") || output_was_cut(outcome);
}

}  // namespace jobmill::cli
