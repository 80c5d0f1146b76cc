#include "cli/commands.hpp"

#include <algorithm>
#include <array>
#include <jobmill/connection.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/output.hpp"
#include "cli/table.hpp"

namespace jobmill::cli {
namespace {

struct Command {
  std::string_view name;
  int (*function)(CommandLine&);
  const char* summary;
  const char* usage;
  const char* examples;  // one a line
};

constexpr auto kCommands = std::to_array<Command>({
    {"run", run_command, "Run one job and print its value",
     "TASK [key=text | key:=json | key@=FILE]...",
     "run sha256 path=/etc/hosts\n"
     "run sleep ms:=500 --timeout 2s\n"
     "run compress data@=notes.txt --raw > notes.zst\n"
     "run echo --args '[1, 2]'"},
    {"submit", submit_command, "Store a job and print its request_id",
     "TASK [key=text | key:=json | key@=FILE]...",
     "submit resize width:=200 --retries 3 --timeout 30s\n"
     "submit upload --after \"$id\" --on-failure alert"},
    {"map", map_command, "Run a job for each line of input",
     "TASK [key=text | key:=json]...  or  -- PROGRAM [ARGUMENT]...\n\n"
     "In a program, {} is the line, {.} the same less its extension, {/} its file name, {//} its\n"
     "folder, {/.} its file name less the extension, and {#} its number. {{}} is a literal {}.",
     "map echo < arguments.jsonl\n"
     "map sha256 --lines path < files.txt\n"
     "map resize --detach --tag march < all.jsonl\n"
     "map -0 -- gzip -9 {} < names\n"
     "map --local --halt --shell -- 'zcat {} | wc -l > {/.}.count' < files.txt"},
    {"exec", exec_command, "Run a program as a job", "[--] PROGRAM [ARGUMENT]...",
     "exec -- make -j4\n"
     "exec --detach --timeout 2h -- ./backup.sh"},
    {"wait", wait_command, "Wait for jobs to end", "ID... | FILTER",
     "wait \"$id\"\n"
     "wait --tag march --timeout 1h"},
    {"get", get_command, "Show jobs in full", "ID... | FILTER",
     "get \"$id\"\n"
     "get --tag march --state failed --json"},
    {"logs", logs_command, "Replay the stored output of jobs", "ID... | FILTER",
     "logs \"$id\" --follow\n"
     "logs \"$id\" --tail 20"},
    {"cancel", cancel_command, "Stop jobs", "ID... | FILTER",
     "cancel \"$id\"\n"
     "cancel --task resize --state queued --dry-run"},
    {"retry", retry_command, "Reopen failed or cancelled jobs", "ID... | FILTER",
     "retry \"$id\"\n"
     "retry --tag march --state failed"},
    {"update", update_command, "Change jobs that are not running", "ID... | FILTER",
     "update \"$id\" --delay 0\n"
     "update \"$id\" --priority 10 --at 2030-01-31T12:00:00Z\n"
     "update \"$id\" --args '{\"to\": \"ada@example.com\"}'"},
    {"delete", delete_command, "Remove finished jobs with their output", "ID... | FILTER",
     "delete \"$id\"\n"
     "delete --state succeeded --before 2d --dry-run"},
    {"list", list_command, "List jobs, newest first", "[FILTER]",
     "list --state failed --since 2h\n"
     "list --tag march --all --json"},
    {"watch", watch_command, "Print jobs as they change state", "[FILTER]",
     "watch --task resize --state failed"},
    {"job", job_command, "Inside a command: act on the job that runs it", "ACTION ...",
     "job result '{\"rows\": 12}'\n"
     "job progress 0.5 halfway\n"
     "job fail --permanent 'no such customer'\n"
     "job fail --retry-after 30s 'the server is busy'\n"
     "job spawn resize width:=200 --retries 3\n"
     "job gather > outcomes.json || exit\n"
     "job checkpoint '{\"done\": 100}'"},
    {"tasks", tasks_command, "List the tasks that can be run, and their parameters", "[TASK]",
     "tasks\ntasks resize"},
    {"stats", stats_command, "Show counts, rates and what holds jobs up", "",
     "stats\n"
     "stats --prometheus"},
    {"top", top_command, "Show the same as a live view", "", "top\ntop --interval 250ms"},
    {"schedules", schedules_command, "List, set, remove or start schedules",
     "[set NAME CRON TASK [ARGS] | remove NAME | run NAME]",
     "schedules\n"
     "schedules set digest '0 7 * * mon' send_digest team=sales\n"
     "schedules run nightly"},
    {"pool", pool_command, "Show or change the pools and the queues' sizes",
     "[set KEY=VALUE... | add COUNT | dismiss COUNT]",
     "pool\n"
     "pool set max_threads=8 --plugin images\n"
     "pool set queue.capacity=5000 results.max_bytes=64MiB\n"
     "pool dismiss 4 --join"},
    {"pause", pause_command, "Start no more jobs of some tasks, or of any", "[TASK]...",
     "pause resize"},
    {"resume", resume_command, "Undo a pause", "[TASK]...", "resume resize"},
    {"reload", reload_command, "Read the settings and plugins again", "", "reload"},
    {"backup", backup_command, "Write the store to one file while the daemon serves", "FILE",
     "backup /var/backups/jobmill.db"},
    {"restart", restart_command, "Start the installed daemon, once no job would be lost", "",
     "restart\n"
     "restart --now"},
    {"tokens", tokens_command, "List, make or revoke tokens, or log in with one",
     "[list | create NAME --role ROLE | revoke NAME | login NAME]",
     "tokens create shop --role client --task resize\n"
     "tokens create helpdesk --role support --expires 90d\n"
     "tokens login helpdesk --url https://jobs.example.org"},
    {"web", web_command, "Serve the HTTP API and the dashboard, and print a login", "",
     "web --listen 127.0.0.1:8484"},
    {"new", new_command, "Make a plugin project with a test", "NAME",
     "new greeter\n"
     "new --python greeter"},
    {"try", try_command, "Run a plugin's task in this process, with no daemon",
     "FILE TASK [key=text | key:=json]...",
     "try build/greeter.so greeter name=world\n"
     "try greeter.py greeter name=world"},
});

std::string examples_section(std::string_view examples) {
  std::string text = "\n\nExamples:\n";
  for (const auto example : split(examples, '\n')) {
    text += "  jobmill " + std::string(example) + '\n';
  }
  return text + '\n';
}

std::string heading_of(const Command& command) {
  return command.summary + ("." + examples_section(command.examples)) + "Usage: jobmill " +
         std::string(command.name) + " [OPTION]... " + command.usage + '\n';
}

std::string overview() {
  std::string text = "Runs background jobs through jobmilld." +
                     examples_section(
                         "run sha256 path=/etc/hosts\n"
                         "map sha256 --lines path < files.txt\n"
                         "exec --detach -- make -j4\n"
                         "top") +
                     "Usage: jobmill [--socket PATH] [--json] COMMAND ...\n\nCommands:\n";
  for (const Command& command : kCommands) {
    text += "  " + fitted(command.name, 12) + command.summary + '\n';
  }
  return text + "\n'jobmill COMMAND --help' has a command's options, and --version the version.\n";
}

const Command& find_command(const std::string& name) {
  const auto* const found = std::ranges::find(kCommands, name, &Command::name);
  if (found != kCommands.end()) return *found;
  Words names;
  for (const Command& command : kCommands) names.emplace_back(command.name);
  throw Error("unknown command " + quoted_name(name) + suggestion(name, names));
}

int run_named_command(Words words, std::string& help_command) {
  std::string name = take_first_word(words);
  if (name == "help" && !words.empty()) {
    name = take_first_word(words);
    words = {"--help"};
  }
  if (name.empty()) {
    print(Stream::kError, overview());
    return kWrongUsage;
  }
  if (name == "--version" || name == "--help" || name == "-h" || name == "help") {
    print(Stream::kOut, name == "--version" ? "jobmill " JOBMILL_VERSION "\n" : overview());
    return kSuccess;
  }
  const Command& command = find_command(name);
  help_command += " " + name;
  CommandLine line(std::move(words), heading_of(command));
  try {
    return command.function(line);
  } catch (const HelpShown&) {
    return kSuccess;
  }
}

int complain(const std::exception& error, int code, const std::string& hint = {}) {
  try {
    show_status("");
    say(error.what());
    print(Stream::kError, hint);
    flush();
  } catch (const std::exception&) {
    return code;  // there is nowhere left to say it
  }
  return code;
}

}  // namespace

int dispatch(Words words) {
  std::string help_command = "jobmill";
  try {
    const int code = run_named_command(std::move(words), help_command);
    flush();
    return code;
  } catch (const Error& error) {
    return complain(error, kWrongUsage, "See '" + help_command + " --help'.\n");
  } catch (const std::invalid_argument& error) {
    return complain(error, kWrongUsage);
  } catch (const client::Refusal& error) {
    return complain(error, kRefusedOrUnreachable);
  } catch (const client::ConnectionError& error) {
    return complain(error, kRefusedOrUnreachable);
  } catch (const std::exception& error) {
    return complain(error, kFailure);
  }
}

}  // namespace jobmill::cli
