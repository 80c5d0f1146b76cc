// stats, pause, resume, reload and restart: the daemon as a whole.
#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/formats.hpp"
#include "cli/session.hpp"
#include "cli/stats_view.hpp"

namespace jobmill::cli {
namespace {

int change_pause(CommandLine& line, std::string_view method) {
  const Words tasks = line.parse();
  Session session(line);
  Reply reply = tasks.empty() ? session.call(method) : Reply({});
  for (const std::string& task : tasks) {
    reply = session.call(method, ObjectText().bytes("task", task));
  }
  return show_reply(line, reply, [](JsonView result) {
    const std::string paused = format_list(result["paused"]);
    print_line(paused.empty() ? "nothing is paused" : "paused: " + paused);
  });
}

}  // namespace

int stats_command(CommandLine& line) {
  ObjectText params;
  line.flag("--prometheus", "Print metrics in Prometheus's text format",
            [&] { params.bytes("format", "prometheus"); });
  line.parse(0);
  return show_reply(line, Session(line).call("stats", params), [&](JsonView stats) {
    if (!params.empty()) return print(Stream::kOut, stats["text"].string());
    const auto width = is_terminal(Stream::kOut) ? terminal_size(Stream::kOut).columns : kAnyWidth;
    for (const std::string& text : summary_lines(stats, width)) print_line(text);
    print_line("");
    task_table(stats, width).print();
  });
}

int pause_command(CommandLine& line) { return change_pause(line, "pause"); }

int resume_command(CommandLine& line) { return change_pause(line, "resume"); }

int reload_command(CommandLine& line) {
  line.parse(0);
  const Reply reply = Session(line).call("reload");
  show_reply(line, reply, [](JsonView result) {
    std::string text;
    for (const char* key : {"added", "replaced", "removed", "settings"}) {
      if (const auto names = format_list(result[key]); !names.empty()) {
        text.append(key).append(": ").append(names).append("\n");
      }
    }
    print(Stream::kOut, text.empty() ? "nothing changed\n" : text);
  });
  for (const JsonView warning : reply["warnings"].elements()) say("warning: " + warning.string());
  const std::vector<JsonView> errors = reply["errors"].elements();
  for (const JsonView error : errors) say(error.string());
  return errors.empty() ? kSuccess : kRefusedOrUnreachable;
}

int restart_command(CommandLine& line) {
  ObjectText params;
  line.flag("--now", "Give running jobs only shutdown_grace, even if they cannot run again",
            [&] { params.json("now", "true"); });
  line.parse(0);
  return show_reply(line, Session(line).call("restart", params),
                    [](JsonView restart) { print_line(printable(describe_restart(restart))); });
}

}  // namespace jobmill::cli
