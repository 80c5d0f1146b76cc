// The sections that describe work: tasks, commands and schedules.
#include <cstring>

#include "base/descriptor.hpp"
#include "base/job_options.hpp"
#include "base/json_object.hpp"
#include "base/text.hpp"
#include "protocol/requests.hpp"
#include "settings/env_file.hpp"
#include "settings/sections.hpp"

namespace jobmill::settings {
namespace {

// Job options have one reader, the protocol's. These turn YAML into what it takes, and try each
// option alone so that a mistake gets its own line.
void add_option(Node::Readers& readers, JsonObject& job, const std::string& name,
                std::function<std::string(const Node&)> to_json) {
  readers[name] = [&job, name, to_json = std::move(to_json)](const Node& value) {
    const std::string json = to_json(value);
    protocol::read_options(protocol::JsonReader().read(JsonObject().raw(name, json).close()));
    job.raw(name, json);
  };
}

Node::Readers job_readers(JsonObject& job);

std::string json_of(const Node& node, form::Integer /*form*/) { return node.json(); }
std::string json_of(const Node& node, form::Count /*form*/) { return node.json(); }
std::string json_of(const Node& node, form::Ids /*form*/) { return node.json(); }
std::string json_of(const Node& node, form::Seconds /*form*/) {
  return fmt::to_string(to_seconds(node.duration()));
}
std::string json_of(const Node& node, form::Limit /*form*/) {
  return json_of(node, form::Seconds());
}
std::string json_of(const Node& node, form::Time /*form*/) { return json_string(node.text()); }
std::string json_of(const Node& node, form::Label /*form*/) { return json_string(node.text()); }
std::string json_of(const Node& node, form::Folder /*form*/) { return json_bytes(node.path()); }
std::string json_of(const Node& node, form::Choice /*form*/) { return fmt::to_string(node.flag()); }
std::string json_of(const Node& node, form::Switch /*form*/) { return fmt::to_string(node.flag()); }

// A fixed time would make no sense for jobs that are yet to come.
std::string json_of(const Node& node, form::Deadline /*form*/) {
  return json_of(node, form::Seconds());
}

std::string json_of(const Node& node, form::Backoff /*form*/) {
  JsonObject backoff;
  Node::Readers readers;
  for (const char* const name : {"initial", "max"}) {
    readers[name] = [&backoff, name](const Node& value) {
      backoff.raw(name, json_of(value, form::Seconds()));
    };
  }
  node.read(readers);
  return backoff.close();
}

std::string json_of(const Node& node, form::Amounts /*form*/) {
  JsonObject amounts;
  node.for_each_entry([&amounts](const std::string& name, const Node& value) {
    if (name == engine::kMemoryName) {
      amounts.scalar(name, value.here([&value] { return value.size(); }));
    } else {
      amounts.raw(name, value.json());
    }
  });
  return amounts.close();
}

std::string json_of(const Node& node, form::Callback /*form*/) {
  JsonObject callback;
  node.read(job_readers(callback));
  return callback.close();
}

Node::Readers option_readers(JsonObject& job, JobOption::Use use) {
  Node::Readers readers;
  for_each_job_option([&](const JobOption& option, auto form, auto /*member*/) {
    if (!option.has(use)) return;
    add_option(readers, job, std::string(option.name),
               [form](const Node& node) { return json_of(node, form); });
  });
  return readers;
}

Node::Readers job_readers(JsonObject& job) {
  Node::Readers readers = option_readers(job, JobOption::kSchedule);
  readers["task"] = [&job](const Node& value) { job.text("task", value.text()); };
  readers["args"] = [&job](const Node& value) { job.raw("args", value.json()); };
  return readers;
}

// `options` are what was read from `job`, which has the lines. A host meets a cluster job's needs.
void check_needs(const Node& job, const engine::Options& options,
                 const engine::Supplies& supplies) {
  job.for_each_entry([&](const std::string& key, const Node& value) {
    for (std::size_t trigger = 0; trigger < options.callbacks.size(); ++trigger) {
      if (key != engine::kTriggerNames[trigger]) continue;
      check_needs(value, options.callbacks[trigger]->options, supplies);
    }
    if (key != "needs" || options.remote) return;
    value.for_each_entry([&](const std::string& name, const Node& amount) {
      amount.here([&] { engine::check_need({name, options.needs.amount_of(name)}, supplies); });
    });
  });
}

Duration parse_rate(std::string_view text) {
  const auto parts = split(text, '/');
  const std::string period(parts.size() == 2 ? trimmed(parts[1]) : "");
  if (period.empty() || parse_count(trimmed(parts[0])) == 0) {
    throw Error(quoted_name(text) + " is not a rate; write 100/s, 10/m or 1/30s");
  }
  const bool bare_unit = std::isdigit(static_cast<unsigned char>(period[0])) == 0;
  const auto starts = std::min<std::size_t>(parse_count(trimmed(parts[0])), INT32_MAX);
  const Duration length = parse_duration(bare_unit ? "1" + period : period);
  if (length == Duration::zero()) throw Error(quoted_name(text) + " has a period of no length");
  return length / static_cast<int>(starts);
}

engine::KeyPolicy read_key_policy(const Node& node) {
  engine::KeyPolicy policy;
  node.read({
      {"concurrency", [&](const Node& value) { policy.concurrency = value.count(1, INT32_MAX); }},
      {"rate", [&](const Node& value) { policy.interval = parse_rate(value.text()); }},
      {"ordered", [&](const Node& value) { policy.is_ordered = value.flag(); }},
  });
  if (policy.is_ordered && policy.concurrency != 1 && policy.concurrency != SIZE_MAX) {
    node.refuse("an ordered key runs one job at a time; leave concurrency out");
  }
  return policy;
}

}  // namespace

Environment read_env_file(const Node& node, const Trust& trust) {
  return parse_env_file(trust.read(node.path()), node.path());
}

void read_grant(const Node& node, Grant& grant) {
  node.read({{"users", [&](const Node& names) { grant.users = names.texts(); }},
             {"groups", [&](const Node& names) { grant.groups = names.texts(); }}});
}

Task read_task(const Node& node, const engine::Supplies& supplies) {
  Task task;
  JsonObject defaults;
  Node::Readers readers = option_readers(defaults, JobOption::kTaskDefault);
  readers["concurrency"] = [&](const Node& value) {
    task.policy.concurrency = value.count(1, INT32_MAX);
  };
  readers["rate"] = [&](const Node& value) { task.policy.interval = parse_rate(value.text()); };
  readers["per_key"] = [&](const Node& value) { task.policy.per_key = read_key_policy(value); };
  readers["allow"] = [&](const Node& value) { read_grant(value, task.allow); };
  node.read(readers);
  task.policy.defaults = protocol::read_options(protocol::JsonReader().read(defaults.close()));
  check_needs(node, task.policy.defaults, supplies);
  return task;
}

commands::Command read_command(const Node& node, const Trust& trust) {
  commands::Command command;
  node.read({
      {"argv",
       [&](const Node& value) {
         for (const std::string& text : value.texts()) command.argv.emplace_back(text);
       }},
      {"cwd",
       [&](const Node& value) {
         command.in_callers_folder = value.text() == "caller";
         if (!command.in_callers_folder) command.cwd = value.path();
       }},
      {"env",
       [&](const Node& value) {
         value.for_each_entry([&](const std::string& name, const Node& variable) {
           if (!is_variable_name(name)) variable.refuse("this is no name for a variable");
           command.env[name] = variable.text();
         });
       }},
      {"env_file", [&](const Node& value) { command.env.merge(read_env_file(value, trust)); }},
      {"stdin",
       [&](const Node& value) { command.args_on_stdin = value.is_either("args", "none"); }},
      {"description", [&](const Node& value) { command.description = value.text(); }},
  });
  if (command.argv.empty()) node.refuse("a command needs argv: [PROGRAM, ARGUMENT...]");
  if (!command.argv.front().is_literal()) node.refuse("the program cannot come from the arguments");
  const std::string& program = command.argv.front().pieces().front().literal;
  // Otherwise the caller's folder would decide which program runs.
  if (program.contains('/') && program[0] != '/' && command.cwd.empty()) {
    node.refuse("a relative program needs a cwd");
  }
  if (command.description.empty()) command.description = "Runs " + program;
  return command;
}

void check_job(const Settings& settings, const engine::Proposal& job) {
  using Gains = engine::Proposal::Gains;
  if (job.options.remote && settings.cluster.url.empty()) {
    throw Error("'cluster' needs a cluster section in the daemon's settings");
  }
  const auto command = settings.commands.find(job.task);
  if (command == settings.commands.end()) return;
  commands::Values values{job.args};
  if (job.gains == Gains::kPrerequisites) values.not_yet = "after.";
  if (job.gains == Gains::kParent) values.not_yet = "job.";
  commands::fill(command->second, values);
}

schedules::Schedule read_schedule(const Node& node, const Settings& settings,
                                  const engine::Supplies& supplies) {
  std::string expression;
  std::optional<schedules::Cron> cron;
  std::optional<schedules::Zone> zone;
  bool catch_up = true;
  JsonObject job;
  Node::Readers readers = job_readers(job);
  readers["cron"] = [&](const Node& value) { cron.emplace(expression = value.text()); };
  readers["catch_up"] = [&](const Node& value) { catch_up = value.flag(); };
  readers["timezone"] = [&](const Node& value) { zone = schedules::Zone::named(value.text()); };
  node.read(readers);
  if (!cron) node.refuse(R"(a schedule needs cron, such as "30 2 * * *")");
  const auto blueprint = [&] {
    engine::Blueprint read = protocol::read_blueprint(protocol::JsonReader().read(job.close()));
    engine::for_each_proposal({read.task, read.args, read.options},
                              [&](const engine::Proposal& each) { check_job(settings, each); });
    check_needs(node, read.options, supplies);
    return read;
  };
  if (!zone) zone = node.here(schedules::Zone::of_system);
  return {expression, *cron, *zone, catch_up, node.here(blueprint)};
}

}  // namespace jobmill::settings
