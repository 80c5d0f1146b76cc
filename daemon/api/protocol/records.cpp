#include "protocol/records.hpp"

#include <map>

#include "base/error.hpp"
#include "base/exec_task.hpp"
#include "base/job_options.hpp"
#include "base/json_object.hpp"
#include "protocol/params.hpp"
#include "protocol/users.hpp"

namespace jobmill::protocol {
namespace {

constexpr std::size_t kLongestAncestry = 16 * kKiB;

enum class Audience { kStore, kClient, kCallback, kList };

// Copies an object, with `change` giving each member's new JSON, or nothing to drop it.
template <typename Change>
JsonObject rewritten(JsonValue object, Change change) {
  JsonObject copy;
  object.for_each_member([&](std::string_view name, JsonValue value) {
    if (const std::string json = change(name, value); !json.empty()) copy.raw(name, json);
  });
  return copy;
}

std::string without_secrets(std::string_view task, std::string_view args) {
  if (task != kExecTask || !args.starts_with('{')) return std::string(args);
  const auto hide = [](std::string_view, JsonValue) { return R"-("(hidden)")-"; };
  const auto hide_env = [&hide](std::string_view name, JsonValue value) -> std::string {
    if (name != "env") return std::string(value.raw());
    return value.is_object() ? rewritten(value, hide).close() : hide(name, value);
  };
  return rewritten(JsonReader(kDeepestRecord).read(args), hide_env).close();
}

void add_options(JsonObject& object, const engine::Options& options, Audience audience);

std::string blueprint_json(const engine::Blueprint& blueprint, Audience audience) {
  JsonObject object;
  object.text("task", blueprint.task).text_if_any("request_id", blueprint.request_id);
  if (audience >= Audience::kCallback) return object.close();
  const bool whole = audience == Audience::kStore;
  object.raw("args", whole ? blueprint.args : without_secrets(blueprint.task, blueprint.args));
  add_options(object, blueprint.options, audience);
  return object.close();
}

// An option's value as JSON, or nothing for one that is not set.
struct OptionWriter {
  std::string operator()(std::integral auto value) const { return json_scalar(value); }
  std::string operator()(Duration length) const { return json_scalar(to_seconds(length)); }
  std::string operator()(WallTime time) const { return json_string(format_time(time)); }
  std::string operator()(bool is_on) const { return is_on ? "true" : ""; }
  std::string operator()(const std::string& text) const {
    return text.empty() ? "" : json_bytes(text);
  }

  std::string operator()(const engine::Deadline& deadline) const {
    return std::visit(*this, deadline);
  }

  std::string operator()(const engine::Backoff& backoff) const {
    return JsonObject()
        .raw("initial", (*this)(backoff.initial))
        .raw("max", (*this)(backoff.max))
        .close();
  }

  std::string operator()(const engine::Needs& needs) const {
    JsonObject amounts;
    for (const engine::Need& need : needs) amounts.scalar(need.name, need.amount);
    return needs.empty() ? "" : amounts.close();
  }

  std::string operator()(const std::vector<std::string>& ids) const {
    std::string list;
    for (const std::string& id : ids) list.append(list.empty() ? "[" : ",").append(json_string(id));
    return list.empty() ? "" : list + "]";
  }

  std::string operator()(const std::shared_ptr<const engine::Blueprint>& callback) const {
    return callback ? blueprint_json(*callback, audience) : "";
  }

  std::string operator()(const std::optional<bool>& choice) const {
    return choice ? json_scalar(*choice) : "";
  }

  template <typename Value>
  std::string operator()(const std::optional<Value>& value) const {
    return value ? (*this)(*value) : "";
  }

  Audience audience;
};

void add_options(JsonObject& object, const engine::Options& options, Audience audience) {
  for_each_job_option([&](const JobOption& option, auto /*form*/, auto member) {
    const std::string json = OptionWriter{audience}(*member(options));
    if (!json.empty()) object.raw(option.name, json);
  });
  if (!options.lineage) return;
  object.text("parent", options.lineage->parent_id);
  if (audience == Audience::kStore) {
    object.list("ancestors", options.lineage->ancestors,
                [](engine::Serial job) { return json_scalar(job); });
  }
}

std::string attempt_error_json(const engine::FailedAttempt& error) {
  JsonObject object;
  object.scalar("attempt", error.attempt).text("kind", name_of(error.kind));
  object.text("message", error.message);
  if (error.started != WallTime()) object.text("started_at", format_time(error.started));
  if (error.finished != WallTime()) object.text("finished_at", format_time(error.finished));
  return object.close();
}

std::string headcount_json(const engine::Headcount& count) {
  JsonObject object;
  object.scalar("count", count.made)
      .scalar("unfinished", std::max<std::int64_t>(count.unfinished(), 0));
  object.scalar("succeeded", count.succeeded).scalar("failed", count.failed);
  return object.scalar("cancelled", count.cancelled).close();
}

void add_awaits(JsonObject& object, const engine::History& history) {
  object.text_if_any("waiting_for",
                     engine::kAwaitsNames.at(static_cast<std::size_t>(history.awaits)));
}

void add_history(JsonObject& object, const engine::History& history, Errors errors) {
  if (history.failure) object.raw("error", failure_json(*history.failure));
  if (errors == Errors::kWith && !history.errors.empty()) {
    object.list("errors", history.errors, attempt_error_json);
  }
  if (history.reruns > 0) object.scalar("reruns", unsigned{history.reruns});
  if (history.due) object.text("due_at", format_time(*history.due));
  if (history.retried) object.text("retried_at", format_time(*history.retried));
  if (history.progress) {
    object.raw("progress", JsonObject()
                               .scalar("fraction", history.progress->fraction)
                               .text("note", history.progress->note)
                               .close());
  }
  object.text_if_any("parent", history.parent).text_if_any("schedule", history.schedule);
  object.text_if_any("host", history.host);
}

void add_callbacks(JsonObject& object, const engine::History& history) {
  if (!history.callbacks.empty()) object.list("callbacks", history.callbacks, json_string);
}

std::string canonical(JsonValue value) {
  if (value.is_string()) return json_string(value.string());
  std::string text;
  if (value.is_array()) {
    value.for_each_element([&text](JsonValue element) { text += canonical(element) + ','; });
    return '[' + text + ']';
  }
  if (!value.is_object()) return std::string(value.raw());
  std::map<std::string, JsonValue> members;
  value.for_each_member(
      [&](std::string_view name, JsonValue member) { members[std::string(name)] = member; });
  for (const auto& [name, member] : members) text += json_string(name) + canonical(member) + ',';
  return '{' + text + '}';
}

std::string write_record(const engine::Record& record, Audience audience) {
  const bool brief = audience == Audience::kList;
  JsonObject object;
  object.text("request_id", record.request_id()).text("task", record.task);
  object.text("state", name_of(record.state)).scalar("attempts", record.attempts);
  object.text("user", user_name(record.user)).scalar("durable", record.durable);
  std::vector<std::string_view> omitted;
  const std::string args = without_secrets(record.task, record.args);
  if (brief && (args.empty() || args.size() > kLongestInList)) {
    omitted.emplace_back("args");
  } else {
    object.raw("args", args);
  }
  if (record.state == engine::State::kSucceeded) {
    if (brief && (record.value.empty() || record.value.size() > kLongestInList)) {
      omitted.emplace_back("value");
    } else {
      object.raw("value", record.value);
    }
  }
  if (!omitted.empty()) object.list("omitted", omitted, json_string);
  add_options(object, *record.options, audience);
  object.text("created_at", format_time(record.created));
  if (record.started != WallTime()) object.text("started_at", format_time(record.started));
  if (record.finished != WallTime()) object.text("finished_at", format_time(record.finished));
  if (record.history) add_history(object, *record.history, Errors::kWith);
  if (record.history && record.state == engine::State::kWaiting) {
    add_awaits(object, *record.history);
  }
  if (record.history && record.history->offspring) {
    object.raw("children", headcount_json(record.history->offspring->children));
    object.raw("tree", headcount_json(record.history->offspring->tree));
  }
  if (record.history && audience != Audience::kCallback) add_callbacks(object, *record.history);
  return object.close();
}

}  // namespace

std::string record_json(const engine::Record& record, bool brief) {
  return write_record(record, brief ? Audience::kList : Audience::kClient);
}

std::string callback_args(std::string_view given, const engine::Record& parent) {
  static thread_local JsonReader reader;
  const auto all_but_job = [](std::string_view name, JsonValue value) {
    return std::string(name == "job" ? "" : value.raw());
  };
  engine::Record shown = parent;
  if (parent.history && !parent.history->parent.empty() && parent.args.size() > kLongestAncestry) {
    try {
      shown.args = rewritten(reader.read(parent.args), all_but_job).close();
    } catch (const Error&) {
      shown.args = "null";  // it nests too deep
    }
  }
  const std::string record = write_record(shown, Audience::kCallback);
  return rewritten(reader.read(given), all_but_job).raw("job", record).close();
}

engine::Failure read_failure(JsonValue object) {
  const auto kind = std::ranges::find(engine::kKindNames, object["kind"].string_or_empty());
  const bool known = kind != engine::kKindNames.end();
  return {.kind = static_cast<engine::Kind>(known ? kind - engine::kKindNames.begin() : 0),
          .message = object["message"].string_or_empty(),
          .exit_code = object["exit_code"].number_or_zero<int>(),
          .signal = object["signal"].number_or_zero<int>(),
          .backtrace = object["backtrace"].string_or_empty(),
          .prerequisite = object["prerequisite"].string_or_empty(),
          .reruns = object["reruns"].number_or_zero<std::uint8_t>(),
          .hint = object["hint"].string_or_empty()};
}

std::string options_json(const engine::Options& options) {
  JsonObject object;
  add_options(object, options, Audience::kStore);
  return object.close();
}

std::string history_json(const engine::History& history, Errors errors) {
  JsonObject object;
  add_history(object, history, errors);
  add_callbacks(object, history);
  add_awaits(object, history);
  if (history.gathers > 0) object.scalar("gathers", history.gathers);
  if (history.checkpoint_bytes > 0) object.scalar("checkpoint_bytes", history.checkpoint_bytes);
  if (history.is_cancelled) object.scalar("cancelled", true);
  if (history.suspicion.points > 0) object.scalar("suspicion", unsigned{history.suspicion.points});
  if (!history.suspicion.may_be_pardoned) object.scalar("no_pardon", true);
  if (history.failures > 0) object.scalar("failures", history.failures);
  if (history.daemon_deaths > 0) object.scalar("daemon_deaths", history.daemon_deaths);
  return object.close();
}

std::vector<std::string> differing_options(const engine::Options& given,
                                           const engine::Options& kept, bool is_command) {
  std::vector<std::string> names;
  if (given == kept || given == engine::Options()) return names;
  JsonReader given_reader(kDeepestRecord);
  JsonReader kept_reader(kDeepestRecord);
  const JsonValue others = kept_reader.read(options_json(kept));
  // The job has its task's needs as well, which the call need not repeat.
  engine::Options merged = given;
  merged.needs.fill_from(kept.needs);
  given_reader.read(options_json(merged))
      .for_each_member([&](std::string_view name, JsonValue value) {
        const JsonValue other = others[name];
        // A command that leaves `rerun` out has neither of its values.
        const bool is_default =
            name == "rerun" ? value.raw() == "true" && !is_command : value.raw() == "0";
        const bool is_same = other.present() ? canonical(other) == canonical(value) : is_default;
        if (!is_same) names.emplace_back(name);
      });
  return names;
}

bool same_value(std::string_view left, std::string_view right) {
  if (left == right) return true;
  JsonReader reader(kDeepestRecord);
  const std::string first = canonical(reader.read(left));
  return first == canonical(reader.read(right));
}

}  // namespace jobmill::protocol
