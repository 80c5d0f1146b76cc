// get, list and watch: jobs' records.
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/commands.hpp"
#include "cli/formats.hpp"
#include "cli/job_display.hpp"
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

void print_record(JsonView record) {
  for (JsonMembers members(record); members.next();) {
    const std::string_view key = members.key();
    const JsonView value = members.value();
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
    } else {
      print_field(key,
                  key == "args" || key == "value" ? std::string(value.text()) : value.string());
    }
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
