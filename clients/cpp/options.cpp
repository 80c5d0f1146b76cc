#include <jobmill/job.hpp>

#include "base/rfc3339.hpp"

namespace jobmill::client {
namespace {

using Json = nlohmann::json;

// Each gives null for an option that is left out.
Json written(int number) { return number; }
Json written(bool is_on) { return is_on ? Json(true) : Json(); }
Json written(const std::optional<bool>& choice) { return choice ? Json(*choice) : Json(); }
Json written(Options::Seconds length) { return length.count(); }
Json written(const std::string& text) { return text.empty() ? Json() : Json(text); }
Json written(const std::vector<std::string>& ids) { return ids.empty() ? Json() : Json(ids); }

Json written(Options::Time time) {
  return format_rfc3339(std::chrono::ceil<WallTime::duration>(time));
}

Json written(const std::variant<Options::Seconds, Options::Time>& deadline) {
  return std::visit([](auto either) { return written(either); }, deadline);
}

Json written(const Options::Backoff& backoff) {
  Json object{{"initial", backoff.initial.count()}};
  if (backoff.max) object["max"] = backoff.max->count();
  return object;
}

// Memory and counts must be whole numbers in JSON too.
Json written(const std::map<std::string, double>& needs) {
  constexpr double kFirstInexact = 0x1p53;
  Json object;
  for (const auto& [name, amount] : needs) {
    const bool is_whole = amount == std::trunc(amount) && std::abs(amount) < kFirstInexact;
    object[name] = is_whole ? Json(static_cast<std::int64_t>(amount)) : Json(amount);
  }
  return object;
}

Json written(const Job& callback) {
  Json object = callback.options;
  object["task"] = callback.task;
  if (!callback.request_id.empty()) object["request_id"] = callback.request_id;
  if (!callback.args.is_null()) object["args"] = callback.args;
  if (!callback.args_text.empty()) {
    check_json(callback.args_text);
    object["args"] = Json::parse(callback.args_text);
  }
  return object;
}

template <typename Value>
Json written(const std::optional<Value>& value) {
  return value ? written(*value) : Json();
}

}  // namespace

void to_json(Json& json, const Options& options) {
  json = Json::object();
  const auto put = [&json](const char* name, const auto& option) {
    if (Json value = written(option); !value.is_null()) json[name] = std::move(value);
  };
  put("priority", options.priority);
  put("timeout", options.timeout);
  put("retries", options.retries);
  put("backoff", options.backoff);
  put("rerun", options.rerun);
  put("delay", options.delay);
  put("at", options.at);
  put("expires", options.expires);
  put("cluster", options.cluster);
  put("needs", options.needs);
  put("tag", options.tag);
  put("key", options.key);
  put("unique_key", options.unique_key);
  put("debounce", options.debounce);
  put("cwd", options.cwd);
  put("after", options.after);
  put("after_finished", options.after_finished);
  put("on_success", options.on_success);
  put("on_failure", options.on_failure);
  put("on_finish", options.on_finish);
  put("admit_timeout", options.admit_timeout);
  put("durable", options.durable);
}

}  // namespace jobmill::client
