// Shows a job's output and outcome.
#pragma once

#include <optional>

#include "cli/output.hpp"
#include "cli/session.hpp"

namespace jobmill::cli {

struct CommandOutput {
  Stream stream;
  std::string bytes;
};

// For output of the form {"stdout": bytes} or {"stderr": bytes}.
std::optional<CommandOutput> as_command_output(JsonView data);

// How output and values are printed. With kRaw, stdout gets nothing but a value's bytes.
enum class Format { kPlain, kJson, kRaw };
Format format_of(const CommandLine& line, bool is_raw = false);
void offer_raw(CommandLine& line, bool& is_raw);

// A command's output goes to its stream byte for byte, and any other is a line of JSON.
void show_notification(const Message& message, Format format);

// Says so if a call's job was there already, with other options or arguments.
void show_ignored(JsonView joining);

bool succeeded(JsonView outcome);

// "kind: message", or nothing where there is no error.
std::string describe_error(JsonView error);

// For an entry of a record's `errors`: its times, and then the same.
std::string describe_attempt(JsonView error);

// "failed (timeout): ..." or "was cancelled".
std::string describe_failure(JsonView outcome);
// What those two leave out: a backtrace, or the end of a program's stderr.
void show_details(JsonView error, Stream stream);

// What the user has seen of a job before its outcome.
enum class Shown { kNothing, kOutput, kProgramsOutput };

// Prints the value, or says why there is none. Returns the exit code.
int show_outcome(JsonView outcome, Format format, Shown shown);

// Whether a child of the program kept its output open for too long.
bool output_was_cut(JsonView outcome);

// Whether the value is only a command's {"exit_code": 0}, which would spoil its output.
bool looks_like_command_value(JsonView outcome);

}  // namespace jobmill::cli
