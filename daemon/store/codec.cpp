#include "store/codec.hpp"

#include "base/job_options.hpp"
#include "base/rfc3339.hpp"
#include "protocol/params.hpp"
#include "protocol/records.hpp"

namespace jobmill::store {
namespace {

using protocol::JsonValue;
using protocol::read_failure;

void decode(JsonValue stored, std::integral auto& number) {
  number = stored.number_or_zero<std::remove_reference_t<decltype(number)>>();
}

void decode(JsonValue stored, bool& flag) { flag = stored.raw() == "true"; }
void decode(JsonValue stored, Duration& length) {
  length = from_seconds(stored.number_or_zero<double>());
}
void decode(JsonValue stored, WallTime& time) {
  time = parse_rfc3339(stored.string_or_empty()).value_or(WallTime());
}
void decode(JsonValue stored, std::string& text) { text = protocol::Param{"text", stored}.bytes(); }

void decode(JsonValue stored, engine::Deadline& deadline) {
  if (stored.is_string()) {
    decode(stored, deadline.emplace<WallTime>());
  } else {
    decode(stored, deadline.emplace<Duration>());
  }
}

void decode(JsonValue stored, engine::Backoff& backoff) {
  decode(stored["initial"], backoff.initial);
  decode(stored["max"], backoff.max);
}

void decode(JsonValue stored, engine::Needs& needs) {
  if (!stored.is_object()) return;
  stored.for_each_member([&needs](std::string_view name, JsonValue amount) {
    needs.set(name, amount.number_or_zero<double>());
  });
}

void decode(JsonValue stored, std::vector<std::string>& ids) {
  if (!stored.is_array()) return;
  stored.for_each_element([&ids](JsonValue id) { ids.push_back(id.string_or_empty()); });
}

void decode(JsonValue stored, engine::Awaits& awaits) {
  const auto* const name = std::ranges::find(engine::kAwaitsNames, stored.string_or_empty());
  if (name != engine::kAwaitsNames.end()) {
    awaits = static_cast<engine::Awaits>(name - engine::kAwaitsNames.begin());
  }
}

void decode(JsonValue stored, std::shared_ptr<const engine::Blueprint>& callback) {
  const JsonValue args = stored["args"];
  callback = std::make_shared<const engine::Blueprint>(
      engine::Blueprint{.task = stored["task"].string_or_empty(),
                        .args = std::string(args.present() ? args.raw() : "{}"),
                        .request_id = stored["request_id"].string_or_empty(),
                        .options = decode_options(stored)});
}

void decode(JsonValue stored, engine::FailedAttempt& error) {
  engine::Failure failure = read_failure(stored);
  error.kind = failure.kind;
  error.message = std::move(failure.message);
  decode(stored["attempt"], error.attempt);
  decode(stored["started_at"], error.started);
  decode(stored["finished_at"], error.finished);
}

template <typename Value>
void decode(JsonValue stored, std::optional<Value>& value) {
  if (stored.present()) decode(stored, value.emplace());
}

}  // namespace

engine::Options decode_options(JsonValue object) {
  engine::Options options;
  if (!object.is_object()) return options;
  object.for_each_member([&options](std::string_view name, JsonValue stored) {
    for_each_job_option([&](const JobOption& option, auto /*form*/, auto member) {
      if (name == option.name) decode(stored, *member(options));
    });
  });
  engine::Lineage lineage{decode_numbers(object["ancestors"]), object["parent"].string_or_empty()};
  if (!lineage.ancestors.empty()) {
    options.lineage = std::make_shared<const engine::Lineage>(std::move(lineage));
  }
  return options;
}

std::vector<std::uint64_t> decode_numbers(JsonValue list) {
  std::vector<std::uint64_t> numbers;
  if (list.is_array()) {
    list.for_each_element([&numbers](JsonValue each) { decode(each, numbers.emplace_back()); });
  }
  return numbers;
}

engine::History decode_history(JsonValue object) {
  engine::History history;
  decode(object["failures"], history.failures);
  decode(object["waiting_for"], history.awaits);
  decode(object["gathers"], history.gathers);
  decode(object["reruns"], history.reruns);
  decode(object["checkpoint_bytes"], history.checkpoint_bytes);
  decode(object["daemon_deaths"], history.daemon_deaths);
  decode(object["suspicion"], history.suspicion.points);
  history.suspicion.may_be_pardoned = !object["no_pardon"].present();
  history.is_cancelled = object["cancelled"].present();
  history.parent = object["parent"].string_or_empty();
  history.schedule = object["schedule"].string_or_empty();
  history.host = object["host"].string_or_empty();
  if (const JsonValue error = object["error"]; error.present()) {
    history.failure = read_failure(error);
  }
  decode(object["due_at"], history.due);
  decode(object["retried_at"], history.retried);
  if (const JsonValue progress = object["progress"]; progress.present()) {
    history.progress = {progress["fraction"].number_or_zero<double>(),
                        progress["note"].string_or_empty()};
  }
  if (const JsonValue errors = object["errors"]; errors.is_array()) {
    errors.for_each_element([&](JsonValue error) { decode(error, history.errors.emplace_back()); });
  }
  decode(object["callbacks"], history.callbacks);
  return history;
}

}  // namespace jobmill::store
