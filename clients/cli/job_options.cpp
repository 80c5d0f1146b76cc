#include "cli/job_options.hpp"

#include <jobmill/bytes.hpp>

#include "base/error.hpp"
#include "base/json_object.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/job_arguments.hpp"

namespace jobmill::cli {
namespace {

// Each sets a member from a flag's value.
using Text = const std::string&;

void put(ObjectText& job, Text key, Text value, form::Integer /*form*/) {
  job.json(key, std::to_string(parse_integer(value)));
}
void put(ObjectText& job, Text key, Text value, form::Count /*form*/) {
  job.json(key, std::to_string(parse_count(value)));
}
void put(ObjectText& job, Text key, Text value, form::Seconds /*form*/) {
  job.seconds(key, parse_duration(value));
}
void put(ObjectText& job, Text key, Text value, form::Limit /*form*/) {
  put(job, key, value, form::Seconds());
}
void put(ObjectText& job, Text key, Text value, form::Time /*form*/) { job.bytes(key, value); }
void put(ObjectText& job, Text key, Text value, form::Label /*form*/) { job.bytes(key, value); }

void put(ObjectText& job, Text key, Text value, form::Deadline /*form*/) {
  const bool is_time = value.find_first_of("-:", 1) != std::string::npos;
  if (is_time) {
    put(job, key, value, form::Time());
  } else {
    put(job, key, value, form::Seconds());
  }
}

void put(ObjectText& job, Text key, Text value, form::Backoff /*form*/) {
  const std::size_t comma = value.find(',');
  ObjectText backoff;
  backoff.seconds("initial", parse_duration(value.substr(0, comma)));
  if (comma != std::string::npos) backoff.seconds("max", parse_duration(value.substr(comma + 1)));
  job.json(key, backoff.text());
}

// The daemon says which resources may have a fraction.
std::string amount_json(std::string_view resource, std::string_view text) {
  if (resource == "memory") return std::to_string(parse_size(text));
  return json_scalar(parse_number(text));
}

}  // namespace

struct JobOptions::Flag {
  explicit Flag(const JobOption& option)
      : key(option.name),
        name(std::string("--").append(replaced(key, "_", "-"))),
        placeholder(option.placeholder),
        help(option.help),
        help_for_no(option.help_for_no) {}

  std::string key;
  std::string name;
  std::string placeholder;
  std::string help;
  std::string help_for_no;
};

template <typename Form>
void JobOptions::add(CommandLine& line, const Flag& flag, Form form) {
  line.option(
      flag.name, flag.placeholder, flag.help,
      [this, key = flag.key, form](const std::string& value) { put(options_, key, value, form); });
}

void JobOptions::add(CommandLine& line, const Flag& flag, form::Switch /*form*/) {
  line.flag(flag.name, flag.help, [this, key = flag.key] { options_.json(key, "true"); });
}

void JobOptions::add(CommandLine& line, const Flag& flag, form::Choice /*form*/) {
  add(line, flag, form::Switch());
  const std::string opposite = replaced(flag.name, "--", "--no-");
  line.flag(opposite, flag.help_for_no, [this, key = flag.key] { options_.json(key, "false"); });
  line.exclusive(flag.name, opposite);
}

void JobOptions::add(CommandLine& line, const Flag& flag, form::Folder /*form*/) {
  line.option(flag.name, flag.placeholder, flag.help,
              [this](const std::string& folder) { folder_.choose(folder); });
}

void JobOptions::add(CommandLine& line, const Flag& flag, form::Ids /*form*/) {
  line.repeatable(
      flag.name, flag.placeholder, flag.help,
      [this, key = flag.key](const std::string& id) { options_.append(key, json_bytes(id)); });
}

void JobOptions::add(CommandLine& line, const Flag& flag, form::Amounts /*form*/) {
  const auto take = [this, key = flag.key](const std::string& value) {
    const std::size_t equals = value.find('=');
    if (equals == std::string::npos || equals == 0 || !is_utf8(value)) {
      throw Error(quoted_name(value) + " is not NAME=AMOUNT, such as gpu=1 or memory=4GiB");
    }
    const std::string name = value.substr(0, equals);
    ObjectText amounts;
    if (const JsonView earlier = options_[key]) amounts.merge(earlier);
    options_.json(key, amounts.json(name, amount_json(name, value.substr(equals + 1))).text());
  };
  const std::string singular = flag.name.substr(0, flag.name.size() - 1);
  line.repeatable(singular, flag.placeholder, flag.help, take);
}

void JobOptions::add(CommandLine& line, const Flag& flag, form::Callback /*form*/) {
  line.option(flag.name, flag.placeholder, flag.help,
              [this, key = flag.key](const std::string& value) {
                const bool is_json = trimmed(value).starts_with('{');
                callbacks_.json(
                    key, is_json ? json_option(value) : ObjectText().bytes("task", value).text());
              });
}

bool JobOptions::is_offered(const JobOption& option, Scope scope) {
  if (scope == Scope::kSchedule) return option.has(JobOption::kSchedule);
  if (scope == Scope::kChild && option.has(JobOption::kNamesJobs)) return false;
  return scope == Scope::kOneJob || !option.has(JobOption::kOneJob);
}

JobOptions::JobOptions(CommandLine& line, Scope scope) {
  line.group("Job options");
  if (scope == Scope::kOneJob) {
    line.option("--id,--request-id", "ID", "The job's request_id",
                [this](const std::string& id) { options_.bytes("request_id", id); });
  }
  for_each_job_option([&](const JobOption& option, auto form, auto /*member*/) {
    if (is_offered(option, scope)) add(line, Flag(option), form);
  });
  if (scope == Scope::kSchedule || scope == Scope::kChild) return;
  const JobOption admit_timeout{"admit_timeout", 0, "DURATION", "How long to wait on a full queue"};
  add(line, Flag(admit_timeout), form::Seconds());
}

void JobOptions::offer_durable(CommandLine& line) {
  line.flag("--durable", "Store it, so that it outlives this command", durable_);
}

bool JobOptions::durable() const {
  return durable_ || options_["cluster"] || options_["unique_key"];
}

ObjectText JobOptions::for_submit(Session& session, const std::string& task) const {
  folder_.check(session, task, !callbacks_.empty());
  const std::string folder = folder_.path();
  ObjectText params;
  params.bytes("task", task).bytes("cwd", folder).merge(JsonView(options_.text()));
  const std::string callbacks = callbacks_.text();
  for (JsonMembers callback{JsonView(callbacks)}; callback.next();) {
    ObjectText job;
    job.bytes("cwd", folder);
    params.json(callback.key(), job.merge(callback.value()).text());
  }
  return params;
}

ObjectText JobOptions::for_run(Session& session, const std::string& task) const {
  ObjectText params = for_submit(session, task);
  if (durable()) params.json("durable", "true");
  return params;
}

}  // namespace jobmill::cli
