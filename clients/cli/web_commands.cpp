// tokens and web: for callers that come over HTTP.
#include <jobmill/bytes.hpp>

#include "base/error.hpp"
#include "base/paths.hpp"
#include "base/spawn.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "base/web_options.hpp"
#include "cli/commands.hpp"
#include "cli/formats.hpp"
#include "cli/output.hpp"
#include "cli/table.hpp"

namespace jobmill::cli {
namespace {

void print_tokens(JsonView result) {
  Table table({"NAME", "ROLE", "USER", "TASKS", "CREATED", "EXPIRES"});
  for (const JsonView token : result["tokens"].elements()) {
    table.add({token["name"].string(), token["role"].string(), token["user"].string(),
               format_list(token["tasks"]), format_local_time(token["created_at"]),
               format_local_time(token["expires_at"])});
  }
  table.print();
}

const std::string& only_name(const Words& words) {
  if (words.empty()) throw Error("name the token");
  return words.front();
}

// A task may come later, so its absence is no error.
void warn_of_idle_grant(JsonView token, JsonView tasks) {
  if (token["role"].string() == "client" && token["tasks"].elements().empty()) {
    say("this token may run nothing, since it was given no --task");
  }
  std::vector<std::string> known;
  for (const JsonView task : tasks.elements()) known.push_back(task["name"].string());
  for (const JsonView granted : token["tasks"].elements()) {
    const std::string name = granted.string();
    if (std::ranges::contains(known, name)) continue;
    say("there is no task " + quoted_name(name) + " now" + suggestion(name, known));
  }
}

int create_token(CommandLine& line) {
  ObjectText params;
  line.option("--role", "ROLE", "client, viewer, support or operator",
              [&](const std::string& value) { params.bytes("role", value); });
  line.option("--user", "NAME", "Whose jobs are its own; default: a user of its own",
              [&](const std::string& value) { params.bytes("user", value); });
  line.repeatable("--task", "TASK", "A task that it may run; repeatable",
                  [&](const std::string& value) { params.append("tasks", json_bytes(value)); });
  line.option("--expires", "DURATION", "End it after this long",
              [&](const std::string& value) { params.seconds("expires", parse_duration(value)); });
  params.bytes("name", only_name(line.parse(1)));
  if (!params["role"]) throw Error("give --role: client, viewer, support or operator");
  Session session(line);
  const Reply tasks = session.call("tasks");
  return show_reply(line, session.call("tokens.create", params), [&](JsonView token) {
    print_json_line(token["token"].string());
    warn_of_idle_grant(token, tasks["tasks"]);
  });
}

int log_in(CommandLine& line) {
  std::string url = std::string("http://") + kUsualWebAddress;
  line.option("--url", "URL", "Where browsers reach jobmill-web; default " + url, url);
  const Words words = line.parse(1);
  if (!url.starts_with("http://") && !url.starts_with("https://")) {
    throw Error("--url must be like https://jobs.example:8443, not " + quoted_name(url));
  }
  while (url.ends_with('/')) url.pop_back();
  const Reply login =
      Session(line).call("tokens.login", ObjectText().bytes("name", only_name(words)));
  ObjectText result;
  result.merge(login.json()).bytes("url", url + kLoginPath + login["code"].string());
  const std::string text = result.text();
  return show_reply(line, Reply(JsonView(text)),
                    [](JsonView made) { print_json_line(made["url"].string()); });
}

}  // namespace

int tokens_command(CommandLine& line) {
  const std::string action = line.take_action();
  if (action == "create") return create_token(line);
  if (action == "login") return log_in(line);
  const Words words = line.parse(action == "revoke" ? 1 : 0);
  if (action == "revoke") {
    const Reply reply =
        Session(line).call("tokens.revoke", ObjectText().bytes("name", only_name(words)));
    return show_reply(line, reply, [](JsonView) {});
  }
  if (!action.empty() && action != "list") {
    throw Error("expected 'list', 'create NAME', 'revoke NAME' or 'login NAME'");
  }
  return show_reply(line, Session(line).call("tokens"), print_tokens);
}

int web_command(CommandLine& line) {
  WebOptions options;
  options.declare(line);
  line.parse(0);
  Words command = options.words();
  command.insert(command.begin(), {web_program_path(), "--own-login"});
  if (!line.socket().empty()) command.insert(command.end(), {"--socket", line.socket()});
  become(std::move(command));
}

}  // namespace jobmill::cli
