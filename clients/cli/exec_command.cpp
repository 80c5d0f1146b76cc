// exec: a program as a job that feels like running the program itself.
#include <sys/stat.h>

#include <jobmill/bytes.hpp>

#include "base/error.hpp"
#include "base/exec_task.hpp"
#include "cli/commands.hpp"
#include "cli/environment.hpp"
#include "cli/foreground.hpp"
#include "cli/interrupt.hpp"
#include "cli/job_arguments.hpp"
#include "cli/job_display.hpp"
#include "cli/job_options.hpp"

namespace jobmill::cli {
namespace {

bool stdin_is_worth_reading() {
  struct stat input{};
  struct stat null_device{};
  if (::fstat(STDIN_FILENO, &input) != 0) return false;
  if (!S_ISCHR(input.st_mode)) return true;
  if (::stat("/dev/null", &null_device) == 0 && input.st_rdev == null_device.st_rdev) return false;
  // Reading the terminal from the background would stop this process.
  const pid_t foreground = ::tcgetpgrp(STDIN_FILENO);
  return foreground < 0 || foreground == ::getpgrp();
}

std::string stdin_to_store() {
  constexpr int kPatienceMilliseconds = 2000;
  pollfd input{STDIN_FILENO, POLLIN, 0};
  if (::poll(&input, 1, kPatienceMilliseconds) == 0) {
    say("reading stdin to its end, to keep it with the job; --no-stdin skips that");
    flush();
  }
  return read_whole_stdin();
}

int end_as_the_program_did(const ForegroundEnd& end, Format format) {
  const JsonView outcome = end.outcome.json();
  const JsonView error = outcome["error"];
  if (error["kind"].string() != "exit") {
    return show_outcome(outcome, format, Shown::kProgramsOutput);
  }
  if (format == Format::kJson) print_json_line(outcome.text());
  if (error["signal"]) die_by_signal(static_cast<int>(error["signal"].number()));
  const int code = static_cast<int>(error["exit_code"].number());
  // With these codes a shell would have said why. A program that printed something did start, and
  // so chose the code itself.
  if ((code == kNotRunnable || code == kNotFound) && !end.had_output) {
    say(error["message"].string());
  } else if (error["hint"]) {
    say(error["hint"].string());
  }
  return code == 0 ? kFailure : code;
}

}  // namespace

int exec_command(CommandLine& line) {
  bool detach = false;
  bool no_stdin = false;
  line.flag("-d,--detach", "Store the job and print its request_id", detach);
  line.flag("-n,--no-stdin", "Give the program no input", no_stdin);
  Environment environment(line);
  JobOptions options(line, JobOptions::Scope::kOneJob);
  options.offer_durable(line);
  const Words program = line.parse_until_first_word();
  if (program.empty()) throw Error("name a program to run");

  Session session(line);
  ObjectText params =
      detach ? options.for_submit(session, kExecTask) : options.for_run(session, kExecTask);
  ObjectText arguments = environment.arguments(session.connection().daemon_is_same_user());
  for (const std::string& word : program) arguments.append("argv", json_bytes(word));

  // A job that can start again, or without this command, needs its input stored with it.
  const bool has_input = !no_stdin && stdin_is_worth_reading();
  const bool streams = has_input && !detach && !options.durable() &&
                       params["retries"].number() == 0 && !params["rerun"].is_true();
  if (streams) {
    arguments.json("stream_stdin", "true");
    params.json("retries", "0").json("rerun", "false");  // whatever the settings say
  } else if (has_input && ::isatty(STDIN_FILENO) == 0) {
    arguments.json("stdin", json_for_content(stdin_to_store()));
  }
  params.json("args", arguments.text());

  if (detach) return submit_and_print(session, params, line.json());
  const ForegroundEnd end =
      run_in_foreground(session, {std::move(params), format_of(line), streams});
  return end_as_the_program_did(end, format_of(line));
}

}  // namespace jobmill::cli
