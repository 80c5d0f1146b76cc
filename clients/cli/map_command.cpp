// map: a job for each line of input.
#include <fcntl.h>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/exec_task.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/environment.hpp"
#include "cli/job_arguments.hpp"
#include "cli/job_options.hpp"
#include "cli/mapper.hpp"
#include "cli/private_daemon.hpp"
#include "cli/session.hpp"

namespace jobmill::cli {
namespace {

// With fewer calls in flight than this, the daemon never has one waiting to be read. So it does
// not take a pager that has paused the output for a client that has deadlocked.
std::size_t result_places(Session& session) {
  try {
    const double places = session.call("configure")["results"]["capacity"].number();
    return places >= 1 ? static_cast<std::size_t>(places) : SIZE_MAX;
  } catch (const client::Refusal&) {
    return SIZE_MAX;
  }
}

bool looks_like_a_shell_line(const Words& program) {
  const std::string& name = program.front();
  return program.size() == 1 && name.contains(' ') && ::access(name.c_str(), F_OK) != 0;
}

struct MapInput {
  explicit MapInput(CommandLine& line) {
    line.option("--lines", "KEY", "Plain lines, each the value of this argument", key);
    line.flag("-0,--null", "Lines end with NUL, as from find -print0", nul);
    line.flag("--shell", "The program is one line for sh, with the input quoted", uses_shell);
    line.flag("-n,--dry-run", "Only print each line's command or arguments", is_dry_run);
    line.option("-i,--input", "FILE", "Read this file; default - for stdin",
                [this](const std::string& path) {
                  if (path == "-") return;
                  file.reset(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
                  if (!file) throw_errno("cannot open " + quoted_name(path));
                });
  }

  ArgumentMaker argument_maker(const Words& words, const Words& program) const {
    if (words.empty() == program.empty()) throw Error("name a task, or a program after --");
    if (!program.empty()) {
      if (!key.empty()) throw Error("--lines is for tasks; a program gets each line as {}");
      if (!uses_shell && looks_like_a_shell_line(program)) {
        say("taking " + quoted_name(program.front()) +
            " as one program's name; for a command line, add --shell");
      }
      const ProgramTemplate pattern(program, uses_shell);
      return is_dry_run ? as_typed(pattern) : from_program(pattern);
    }
    if (uses_shell) throw Error("--shell is for a command line after --");
    const auto reads_stdin = [](const std::string& word) { return word.ends_with("@=-"); };
    if (!file && std::ranges::any_of(words, reads_stdin)) {
      throw Error("stdin has the lines, so key@=- needs --input FILE");
    }
    const ObjectText constants = parse_pairs(std::span(words).subspan(1));
    if (!key.empty()) return from_plain_lines(key, constants);
    if (nul) throw Error("-0 needs --lines KEY, to name the argument that each line fills");
    return from_json_lines(constants);
  }

  LineReader reader() const { return {file ? file.get() : STDIN_FILENO, nul ? '\0' : '\n'}; }

  std::string key;
  bool nul = false;
  bool uses_shell = false;
  bool is_dry_run = false;
  Descriptor file;
};

int print_dry_run(LineReader input, const ArgumentMaker& make) {
  int code = kSuccess;
  std::string text;
  while (!input.finished()) {
    flush();
    input.fill();
    while (const auto line = input.next()) {
      try {
        if (!line->fault.empty()) throw std::invalid_argument(line->fault);
        make(line->text, text);
        print_json_line(text);
      } catch (const std::invalid_argument& error) {
        say("line " + std::to_string(line->number) + ": " + error.what());
        code = kFailure;
      }
    }
  }
  return code;
}

void add_plan_flags(CommandLine& line, MapPlan& plan) {
  line.flag("--ordered", "Print in the order of the input", plan.style.ordered);
  line.flag("--halt", "Stop at the first failure, and cancel the jobs in flight", plan.style.halts);
  line.flag("-d,--detach", "Store the jobs and do not wait; needs --tag", plan.style.detached);
  line.flag("-q,--quiet", "No progress bar, and no count unless any fail", plan.style.quiet);
  line.option("-j,--jobs", "N", "At most this many in flight", [&](const std::string& value) {
    plan.in_flight = parse_count(value);
    if (plan.in_flight == 0) throw Error("must be 1 or more");
  });
  // Nobody stays to count detached jobs. tasks.NAME.concurrency bounds them.
  line.exclusive("--detach", "--jobs");
}

}  // namespace

int map_command(CommandLine& line) {
  MapPlan plan;
  MapInput input(line);
  add_plan_flags(line, plan);
  bool is_local = false;
  line.flag("--local", "Use a private daemon, which ends with this command", is_local);
  line.exclusive("--local", "--socket");
  Environment environment(line);
  JobOptions options(line, JobOptions::Scope::kManyJobs);
  options.offer_durable(line);
  Words program;
  const Words words = line.parse_with_program(program);

  plan.make_arguments = input.argument_maker(words, program);
  plan.task = program.empty() ? words.front() : kExecTask;
  plan.durable = plan.style.detached || options.durable();
  plan.style.raw = !program.empty() && !line.json() && !plan.style.detached;
  if (plan.durable && (is_local || plan.style.halts)) {
    throw Error("stored jobs outlive this command, so neither --halt nor --local is for them");
  }
  if (plan.durable && !options.has_tag()) {
    throw Error("stored jobs need --tag NAME, to find them by");
  }
  plan.names_variables = environment.has_named_variables();
  if (program.empty() && plan.names_variables) throw Error("--env is for programs");
  if (input.is_dry_run) return print_dry_run(input.reader(), plan.make_arguments);

  std::optional<PrivateDaemon> daemon;
  Session session = is_local ? Session(daemon.emplace().connect()) : Session(line);
  plan.params = plan.style.detached ? options.for_submit(session, plan.task)
                                    : options.for_run(session, plan.task);
  if (!program.empty()) {
    plan.environment = environment.arguments(session.connection().daemon_is_same_user()).text();
    plan.environment.front() = ',';
  }
  plan.in_flight = std::min(plan.in_flight, result_places(session));
  LineReader reader = input.reader();
  return map_lines(session.connection(), reader, plan);
}

}  // namespace jobmill::cli
