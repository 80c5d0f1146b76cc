#include "cli/job_display.hpp"

#include "base/text.hpp"
#include "cli/formats.hpp"

namespace jobmill::cli {

std::optional<CommandOutput> as_command_output(JsonView data) {
  JsonMembers members(data);
  if (!members.next()) return std::nullopt;
  const std::string_view key = members.key();
  const JsonView value = members.value();
  const bool holds_bytes = value.is_string() || value["$bytes"];
  if ((key != "stdout" && key != "stderr") || !holds_bytes || members.next()) return std::nullopt;
  return CommandOutput{key == "stdout" ? Stream::kOut : Stream::kError, value.string()};
}

void show_notification(const Message& message, bool json) {
  constexpr std::size_t kBarWidth = 20;
  const JsonView body = message.body;
  if (message.method == "progress") {
    show_status(format_bar(body["fraction"].number(), kBarWidth) + "  " + body["note"].string());
  }
  if (message.method != "output") return;
  const JsonView data = body["data"];
  if (json) {
    print_json_line(body.text());
  } else if (!data && body["truncated"].is_true()) {
    say("the stored output was cut here, at its size limit");
  } else if (const auto output = as_command_output(data)) {
    print(output->stream, output->bytes);
  } else {
    print_json_line(data.text());
  }
}

bool succeeded(JsonView outcome) { return outcome["state"].text() == R"("succeeded")"; }

std::string describe_error(JsonView error) {
  return error ? error["kind"].string() + ": " + error["message"].string() : "";
}

std::string describe_failure(JsonView outcome) {
  const JsonView error = outcome["error"];
  if (outcome["state"].string() != "failed") return "was " + outcome["state"].string();
  const auto attempts = static_cast<std::size_t>(outcome["attempts"].number());
  return "failed" + (attempts > 1 ? " after " + format_counted(attempts, "attempt") : "") + " (" +
         error["kind"].string() + "): " + error["message"].string();
}

void show_backtrace(JsonView error, Stream stream) {
  std::string frames = error["backtrace"].is_string() ? error["backtrace"].string() : "";
  for (const JsonView frame : error["backtrace"].elements()) frames += frame.string() + '\n';
  for (const std::string_view frame : split(frames, '\n')) {
    if (!frame.empty()) print(stream, "    " + printable(frame) + '\n');
  }
}

int show_outcome(JsonView outcome, bool json, bool is_command) {
  show_status("");
  if (json) print_json_line(outcome.text());
  if (succeeded(outcome)) {
    if (!json && !is_command) print_json_line(outcome["value"].text());
    return kSuccess;
  }
  say("job " + outcome["request_id"].string() + ' ' + describe_failure(outcome));
  show_backtrace(outcome["error"], Stream::kError);
  return kFailure;
}

bool looks_like_command_value(JsonView outcome) {
  return outcome["value"].text() == R"({"exit_code":0})";
}

}  // namespace jobmill::cli
