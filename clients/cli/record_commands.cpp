// get, list and watch: jobs' records.
#include <algorithm>

#include "base/exec_task.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/commands.hpp"
#include "cli/formats.hpp"
#include "cli/job_display.hpp"
#include "cli/program_template.hpp"
#include "cli/selection.hpp"

namespace jobmill::cli {
namespace {

void print_field(std::string_view name, const Cell& value) {
  constexpr std::size_t kNameWidth = 15;
  print_line(painted(fitted(printable(name), kNameWidth), Colour::kBold) +
             painted(printable(value.text), value.colour));
}

std::string describe_progress(JsonView progress) {
  if (!progress) return "";
  return format_amount(progress["fraction"].number() * 100) + "% " + progress["note"].string();
}

std::string describe_headcount(JsonView count) {
  std::string text = count["count"].string();
  const char* separator = ": ";
  for (const char* state : {"unfinished", "succeeded", "failed", "cancelled"}) {
    if (count[state].number() == 0) continue;
    text.append(std::exchange(separator, ", "))
        .append(count[state].string())
        .append(" ")
        .append(state);
  }
  return text;
}

// An `exec` job carries its caller's whole environment, none of which can be shown.
void print_program(JsonView args) {
  std::string command;
  for (const JsonView word : args["argv"].elements()) {
    command.append(command.empty() ? "" : " ").append(shell_word(word.string()));
  }
  print_field("command", command);
  std::size_t variables = 0;
  for (JsonMembers each(args["env"]); each.next();) ++variables;
  if (variables > 0) print_field("env", format_counted(variables, "variable") + ", hidden");
  if (args["stdin"]) print_field("stdin", format_size(args["stdin"].string().size()));
}

void print_member(JsonView record, std::string_view key, JsonView value) {
  if (key == "state") {
    print_field(key, state_cell(value));
  } else if (key == "error") {
    print_field(key, describe_error(value));
    show_details(value, Stream::kOut);
  } else if (key == "errors") {
    for (const JsonView error : value.elements()) {
      print_field("attempt " + error["attempt"].string(), describe_attempt(error));
    }
  } else if (key == "children" || key == "tree") {
    print_field(key, describe_headcount(value));
  } else if (key == "progress") {
    print_field(key, describe_progress(value));
  } else if (key.ends_with("_at")) {
    print_field(key, format_local_time(value));
  } else if (key == "args" && record["task"].string() == kExecTask && value["argv"]) {
    print_program(value);
  } else if (key == "args" || key == "value") {
    constexpr std::size_t kLongestShown = 2000;
    const std::string_view text = value.text();
    const std::string rest = "... (" + format_size(text.size()) + "; --json has it all)";
    print_field(key, std::string(text.substr(0, kLongestShown)) +
                         (text.size() > kLongestShown ? rest : ""));
  } else {
    print_field(key, value.string());
  }
}

// What became of the job comes first, then what it was asked, and then the rest.
void print_record(JsonView record) {
  constexpr auto kLeading = std::to_array<std::string_view>(
      {"request_id", "task", "state", "error", "value", "progress", "waiting_for", "due_at",
       "children", "args", "attempts", "reruns", "errors"});
  for (const std::string_view key : kLeading) {
    if (!record[key].text().empty()) print_member(record, key, record[key]);
  }
  for (JsonMembers members(record); members.next();) {
    if (std::ranges::contains(kLeading, members.key())) continue;
    print_member(record, members.key(), members.value());
  }
}

// The most telling thing about a job that has no column of its own.
std::string detail_of(JsonView record) {
  constexpr std::size_t kLongestDetail = 200;
  const JsonView argv = record["args"]["argv"];
  std::string detail(argv ? "" : record["args"].text());
  for (const JsonView word : argv.elements()) detail += (detail.empty() ? "" : " ") + word.string();
  if (const JsonView error = record["error"]) detail = describe_error(error) + "  " + detail;
  return shortened(printable(detail), kLongestDetail);
}

std::string describe_event(JsonView event) {
  constexpr std::size_t kStateWidth = 9;
  const Cell state = state_cell(event["state"]);
  std::string rest = event["request_id"].string() + "  " + event["task"].string();
  if (event["error"]) rest += "  " + describe_error(event["error"]);
  return format_local_time(event["at"]) + "  " +
         painted(fitted(state.text, kStateWidth), state.colour) + "  " + printable(rest);
}

}  // namespace

int get_command(CommandLine& line) {
  Selection selection(line);
  Session session(line);
  bool first = true;
  return selection.call_each(session, "get", [&](JsonView record) {
    if (line.json()) return print_json_line(record.text());
    if (!first) print_line("");
    first = false;
    print_record(record);
  });
}

int list_command(CommandLine& line) {
  std::size_t limit = 100;
  bool ids_only = false;
  ObjectText filter;
  line.option("--limit", "N", "At most this many; default 100",
              [&](const std::string& value) { limit = parse_count(value); });
  line.flag("-a,--all", "No limit", [&] { limit = SIZE_MAX; });
  line.flag("--ids", "Print only the ids", ids_only);
  line.exclusive("--all", "--limit");
  line.exclusive("--ids", "--json");
  add_filter_flags(line, filter);
  line.parse(0);

  Session session(line);
  Table table({"ID", "TASK", "STATE", ">ATTEMPTS", ">AGE", "USER", "TAG", "DETAIL"});
  const bool more = for_each_record(session, filter, limit, [&](JsonView record) {
    if (ids_only) return print_json_line(record["request_id"].string());
    if (line.json()) return print_json_line(record.text());
    table.add({record["request_id"].string(), record["task"].string(), state_cell(record["state"]),
               record["attempts"].string(), format_age(record["created_at"]),
               record["user"].string(), record["tag"].string(), detail_of(record)});
  });
  if (!ids_only && !line.json()) table.print();
  if (more) say("there may be older jobs; --all lists them");
  return kSuccess;
}

int watch_command(CommandLine& line) {
  ObjectText filter;
  add_filter_flags(line, filter);
  line.parse(0);

  Session session(line);
  session.call("watch", filter);
  say("watching; Ctrl-C ends it");
  while (true) {
    const Message message = session.receive();
    if (message.method == "missed") {
      say("missed " + message.body["count"].string() + " events while the output was not read");
    }
    if (message.method != "job") continue;
    if (line.json()) {
      print_json_line(message.body.text());
    } else {
      print_line(describe_event(message.body));
    }
  }
}

}  // namespace jobmill::cli
