// pool: shows and changes the pools and the sizes of both queues.
#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/commands.hpp"
#include "cli/formats.hpp"
#include "cli/output.hpp"
#include "cli/session.hpp"

namespace jobmill::cli {
namespace {

// "max_threads=8" is the pool's; "queue.capacity=100" names its section.
void add_setting(ObjectText& params, std::string_view pair) {
  const std::size_t equals = pair.find('=');
  if (equals == std::string_view::npos) throw Error(quoted_name(pair) + " is not KEY=VALUE");
  const auto path = split(pair.substr(0, equals), '.');
  const std::string_view section = path.size() == 1 ? "pool" : path.front();
  if (path.size() > 2 || (section != "pool" && section != "queue" && section != "results")) {
    throw Error(quoted_name(pair.substr(0, equals)) + " is no setting of pool, queue or results");
  }
  const std::string_view value = pair.substr(equals + 1);
  ObjectText settings;
  settings.merge(params[section]);
  if (!value.empty() && value.find_first_not_of("0123456789") == std::string_view::npos) {
    settings.json(path.back(), std::to_string(parse_count(value)));
  } else {
    settings.bytes(path.back(), value);
  }
  params.json(section, settings.text());
}

void print_settings(JsonView sections) {
  Table table({"SETTING", "VALUE"});
  for (JsonMembers section(sections); section.next();) {
    for (JsonMembers setting(section.value()); setting.next();) {
      const std::string_view key = setting.key();
      const JsonView value = setting.value();
      std::string shown = value.string();
      if (!value.is_string() && key.ends_with("_timeout")) shown = format_seconds(value);
      if (!value.is_string() && key.ends_with("_bytes")) shown = format_size(parse_size(shown));
      table.add({std::string(section.key()) + '.' + std::string(key), shown});
    }
  }
  table.print();
}

void print_pools(const std::vector<JsonView>& pools) {
  Table table(
      {"PLUGIN", ">THREADS", ">RUNNING", ">BLOCKED", ">IDLE", ">MIN", ">MAX", "LAST CHANGE"});
  for (const JsonView pool : pools) {
    std::vector<Cell> row;
    for (const char* key : {"plugin", "threads", "running", "blocked", "idle", "min_threads",
                            "max_threads", "last_change"}) {
      row.emplace_back(pool[key].string());
    }
    table.add(std::move(row));
  }
  table.print();
  print_line("");
  for (const JsonView pool : pools) {
    print_line(printable(pool["plugin"].string() + ": " + pool["why"].string()));
  }
}

void show_pools(Session& session, const ObjectText& params, bool json) {
  const Reply settings = session.call("configure", params);
  const Reply stats = session.call("stats");
  std::vector<JsonView> pools = stats["pools"].elements();
  std::erase_if(pools, [&](JsonView pool) {
    return params["plugin"] && pool["plugin"].string() != params["plugin"].string();
  });
  if (json) {
    ObjectText all;
    for (const JsonView pool : pools) all.append("pools", pool.text());
    return print_json_line(all.merge(settings.json()).text());
  }
  print_pools(pools);
  print_line("");
  print_settings(settings.json());
}

void change_settings(const CommandLine& line, ObjectText params,
                     std::span<const std::string> pairs) {
  if (pairs.empty()) throw Error("set needs KEY=VALUE, such as max_threads=8");
  for (const std::string& pair : pairs) add_setting(params, pair);
  const Reply settings = Session(line).call("configure", params);
  if (line.json()) return print_json_line(settings.json().text());
  print_settings(settings.json());
}

void change_workers(const CommandLine& line, ObjectText params, const Words& words) {
  if (words.size() != 2) throw Error(words[0] + " needs one count of workers");
  params.json("count", std::to_string(parse_count(words[1])));
  const Reply reply = Session(line).call("workers." + words[0], params);
  const auto threads = static_cast<std::size_t>(reply["threads"].number());
  print_line(line.json() ? std::string(reply.json().text()) : format_counted(threads, "thread"));
  say(words[0] == "add" ? "min_threads stays there until a reload"
                        : "max_threads stays there until a reload");
}

}  // namespace

int pool_command(CommandLine& line) {
  ObjectText params;
  line.option("--plugin", "NAME", "One plugin's pool; default all",
              [&](const std::string& name) { params.bytes("plugin", name); });
  line.flag("--join", "With dismiss: return once they have gone",
            [&] { params.json("join", "true"); });
  const Words words = line.parse();
  const std::string action = words.empty() ? "" : words.front();
  if (params["join"] && action != "dismiss") throw Error("--join goes with dismiss");

  if (words.empty()) {
    Session session(line);
    show_pools(session, params, line.json());
  } else if (action == "set") {
    change_settings(line, params, std::span(words).subspan(1));
  } else if (action == "add" || action == "dismiss") {
    change_workers(line, params, words);
  } else {
    throw Error("expected set, add or dismiss, not " + quoted_name(action));
  }
  return kSuccess;
}

}  // namespace jobmill::cli
