#include "cli/job_options.hpp"

#include <charconv>
#include <jobmill/bytes.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/job_arguments.hpp"

namespace jobmill::cli {
namespace {

long parse_integer(std::string_view text) {
  long number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || rest != text.end()) {
    throw Error(quoted_name(text) + " is not a whole number");
  }
  return number;
}

}  // namespace

JobOptions::JobOptions(CommandLine& line, Scope scope) {
  line.group("Job options");
  if (scope == Scope::kOneJob) {
    line.option("--id,--request-id", "ID", "The job's request_id", text_setter("request_id"));
    line.option("--unique-key", "KEY", "Join an unfinished job with this key",
                text_setter("unique_key"));
  }
  line.option("--tag", "NAME", "A name for a group of jobs", text_setter("tag"));
  line.option("--cwd", "FOLDER", "Where relative paths start; default here",
              [this](const std::string& folder) { folder_.choose(folder); });
  line.flag("--cluster", "Let other hosts run it", [this] { options_.json("cluster", "true"); });
  add_start_flags(line);
  add_attempt_flags(line);
  add_callback_flag(line, "--on-success", "on_success", "Run next: a task, or job options as JSON");
  add_callback_flag(line, "--on-failure", "on_failure", "The same, after a failure");
  add_callback_flag(line, "--on-finish", "on_finish", "The same, after any outcome");
}

void JobOptions::add_start_flags(CommandLine& line) {
  line.option("--priority", "N", "Higher starts first", [this](const std::string& value) {
    options_.json("priority", std::to_string(parse_integer(value)));
  });
  add_duration_flag(line, "--delay", "delay", "Start after this long");
  line.option("--at", "TIME", "Start at this RFC 3339 time", text_setter("at"));
  line.repeatable("--after", "ID", "Start once this job has succeeded; repeatable",
                  [this](const std::string& id) { options_.append("after", json_bytes(id)); });
  add_duration_flag(line, "--admit-timeout", "admit_timeout", "How long to wait on a full queue");
}

void JobOptions::add_attempt_flags(CommandLine& line) {
  add_duration_flag(line, "--timeout", "timeout", "The limit for one attempt");
  line.option("--retries", "N", "Further attempts after a failure",
              [this](const std::string& value) {
                options_.json("retries", std::to_string(parse_count(value)));
              });
  line.option("--backoff", "FIRST[,MAX]", "The wait before a retry, such as 1s,5m",
              [this](const std::string& value) {
                const std::size_t comma = value.find(',');
                ObjectText backoff;
                backoff.seconds("initial", parse_duration(value.substr(0, comma)));
                if (comma != std::string::npos) {
                  backoff.seconds("max", parse_duration(value.substr(comma + 1)));
                }
                options_.json("backoff", backoff.text());
              });
  line.flag("--rerun", "Run it again if interrupted", [this] { options_.json("rerun", "true"); });
  line.flag("--no-rerun", "Fail it if interrupted", [this] { options_.json("rerun", "false"); });
  line.exclusive("--rerun", "--no-rerun");
}

void JobOptions::add_duration_flag(CommandLine& line, const char* name, const char* key,
                                   const char* help) {
  line.option(name, "DURATION", help, [this, key](const std::string& value) {
    options_.seconds(key, parse_duration(value));
  });
}

void JobOptions::add_callback_flag(CommandLine& line, const char* name, const char* key,
                                   const char* help) {
  line.option(name, "JOB", help, [this, key](const std::string& value) {
    const bool is_json = trimmed(value).starts_with('{');
    callbacks_.json(key, is_json ? json_option(value) : ObjectText().bytes("task", value).text());
  });
}

CommandLine::Setter JobOptions::text_setter(const char* key) {
  return [this, key](const std::string& value) { options_.bytes(key, value); };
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
