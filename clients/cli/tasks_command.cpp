// tasks: what can be run, with which arguments, and whether its plugin is in trouble.
#include <set>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/session.hpp"
#include "cli/stats_view.hpp"

namespace jobmill::cli {
namespace {

// What one types before the value.
std::string opening_of(JsonView parameter) {
  const std::string type = parameter["type"].string();
  const std::string name = parameter["name"].string();
  if (type == "bytes") return name + "@=";
  return name + (type.empty() || type == "string" || type == "path" ? "=" : ":=");
}

// As in a usage line: path=PATH [level:=3]
std::string usage_of(JsonView parameters) {
  constexpr std::size_t kLongestDefault = 20;
  std::string usage;
  for (const JsonView parameter : parameters.elements()) {
    std::string value = parameter["type"].string();
    if (value == "bytes") value = "file";
    if (value.empty()) value = "any";
    for (char& letter : value) {
      letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
    }
    const std::string opening = opening_of(parameter);
    if (!parameter["default"].string().empty() && !opening.ends_with("@=")) {
      value = shortened(printable(parameter["default"].string()), kLongestDefault);
    }
    const bool is_optional = parameter["required"].text() == "false";
    usage.append(usage.empty() ? "" : " ").append(is_optional ? "[" : "");
    usage.append(opening).append(value).append(is_optional ? "]" : "");
  }
  return usage;
}

void print_table(const std::vector<JsonView>& tasks) {
  constexpr std::size_t kWidestBesideOthers = 44;
  Table table({"TASK", "PLUGIN", "PARAMETERS", "DESCRIPTION"});
  const bool is_narrow = tasks.size() > 1 && is_terminal(Stream::kOut);
  for (const JsonView task : tasks) {
    const std::string usage = printable(usage_of(task["parameters"]));
    table.add({{task["name"].string(), task["only_crashes"] ? Colour::kRed : Colour::kNone},
               {task["plugin"].string(), task["outdated"] ? Colour::kYellow : Colour::kNone},
               shortened(usage, is_narrow ? kWidestBesideOthers : kAnyWidth),
               task["description"].string()});
  }
  table.print();
}

void print_troubles(const std::vector<JsonView>& tasks) {
  std::set<std::string> troubles;
  for (const JsonView task : tasks) {
    if (task["only_crashes"]) troubles.insert(describe_only_crashes(task));
    if (!task["outdated"]) continue;
    troubles.insert(task["plugin"].string() +
                    ": the file on disk is not the one that serves; 'jobmill reload' says why");
  }
  if (!troubles.empty()) print_line("");
  for (const std::string& trouble : troubles) print_line(printable(trouble));
}

}  // namespace

int tasks_command(CommandLine& line) {
  bool names_only = false;
  bool parameters_only = false;
  line.flag("--names", "Print only the names", names_only);
  line.flag("--parameters", "Print only the parameters, as they are typed", parameters_only);
  line.exclusive("--names", "--json");
  line.exclusive("--parameters", "--json");
  line.exclusive("--parameters", "--names");
  const Words wanted = line.parse(1);
  const Reply reply = Session(line).call("tasks");

  std::vector<JsonView> tasks;
  Words names;
  for (const JsonView task : reply["tasks"].elements()) {
    names.push_back(task["name"].string());
    if (wanted.empty() || wanted.front() == names.back()) tasks.push_back(task);
  }
  if (!wanted.empty() && tasks.empty()) {
    say("there is no task " + quoted_name(wanted.front()) + suggestion(wanted.front(), names));
    return kRefusedOrUnreachable;
  }
  if (line.json()) {
    print_json_line((wanted.empty() ? reply.json() : tasks.front()).text());
  } else if (names_only) {
    for (const JsonView task : tasks) print_line(printable(task["name"].string()));
  } else if (parameters_only) {
    for (const JsonView task : tasks) {
      for (const JsonView each : task["parameters"].elements()) {
        print_line(printable(opening_of(each)));
      }
    }
  } else {
    print_table(tasks);
    print_troubles(tasks);
  }
  return kSuccess;
}

}  // namespace jobmill::cli
