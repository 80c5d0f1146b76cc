#include "protocol/requests.hpp"

#include <fmt/core.h>

#include <climits>
#include <cmath>

#include "base/error.hpp"
#include "base/job_options.hpp"
#include "base/text.hpp"
#include "protocol/params.hpp"

namespace jobmill::protocol {
namespace {

constexpr std::size_t kLongestCallId = 4096;
constexpr std::size_t kMostPrerequisites = 100'000;

std::vector<std::string> job_parameters() {
  std::vector<std::string> names{"task", "args", "request_id", "admit_timeout", "durable"};
  for_each_job_option([&names](const JobOption& option, auto /*form*/, auto /*member*/) {
    names.emplace_back(option.name);
  });
  return names;
}

std::int64_t value_of(const Param& param, form::Integer /*form*/) {
  return param.integer(INT32_MIN, INT32_MAX);
}
std::int64_t value_of(const Param& param, form::Count /*form*/) {
  return param.integer(0, INT32_MAX);
}
Duration value_of(const Param& param, form::Seconds /*form*/) { return param.seconds(); }
WallTime value_of(const Param& param, form::Time /*form*/) { return param.time(); }
bool value_of(const Param& param, form::Choice /*form*/) { return param.flag(); }
bool value_of(const Param& param, form::Switch /*form*/) { return param.flag(); }
std::string_view value_of(const Param& param, form::Label /*form*/) { return param.label(); }

Duration value_of(const Param& param, form::Limit /*form*/) {
  const Duration limit = param.seconds();
  if (limit == Duration::zero()) param.refuse("more than 0, or left out for no limit");
  return limit;
}

engine::Deadline value_of(const Param& param, form::Deadline /*form*/) {
  if (param.value.is_string()) return param.time();
  return value_of(param, form::Limit());
}

engine::Backoff value_of(const Param& param, form::Backoff /*form*/) {
  if (!param.value.is_object()) param.refuse(R"(like {"initial": 1, "max": 300})");
  Params fields(param.value);
  const auto initial = fields.seconds("initial");
  const auto max = fields.seconds("max");
  fields.finish();
  if (initial && max && *initial > *max) param.refuse("such that initial is at most max");
  engine::Backoff backoff;
  backoff.initial = initial.value_or(std::min(backoff.initial, max.value_or(backoff.max)));
  backoff.max = max.value_or(std::max(backoff.max, backoff.initial));
  return backoff;
}

std::string value_of(const Param& param, form::Folder /*form*/) {
  std::string cwd = param.bytes();
  if (!cwd.starts_with('/') || cwd.size() >= PATH_MAX || cwd.contains('\0')) {
    param.refuse("an absolute path");
  }
  return cwd;
}

std::vector<std::string> value_of(const Param& param, form::Ids /*form*/) {
  if (!param.value.is_array()) param.refuse("a list of request_ids");
  std::vector<std::string> ids;
  param.value.for_each_element([&](JsonValue id) {
    if (ids.size() == kMostPrerequisites) {
      throw Error(Reason::kTooLarge,
                  fmt::format("'{}' may name {} jobs", param.name, kMostPrerequisites));
    }
    ids.emplace_back(Param{param.name, id}.label());
  });
  return ids;
}

double amount_of(std::string_view resource, JsonValue value) {
  const bool is_cpus = resource == engine::kCpusName;
  double amount = -1;
  if (value.is_number()) std::from_chars(value.raw().begin(), value.raw().end(), amount);
  const bool is_in_range = amount >= engine::kLeastAmount && amount <= engine::kMostAmount;
  if (amount == 0) return 0;
  if (is_in_range && (is_cpus || amount == std::floor(amount))) return amount;
  const char* form = resource == engine::kMemoryName ? "a whole number of bytes" : "a whole number";
  throw Error(fmt::format("the need for {} must be {} to 1e15", quoted_name(resource),
                          is_cpus ? "0, or from 0.001" : fmt::format("{} from 0", form)));
}

engine::Needs value_of(const Param& param, form::Amounts /*form*/) {
  if (!param.value.is_object()) param.refuse(R"(like {"cpus": 2, "gpu": 1})");
  engine::Needs needs;
  std::size_t count = 0;
  param.value.for_each_member([&](std::string_view name, JsonValue amount) {
    if (++count > engine::kMostResources || name.empty() || name.size() > kLongestName) {
      param.refuse(fmt::format("at most {} names of 1 to {} bytes, each with an amount",
                               engine::kMostResources, kLongestName));
    }
    needs.set(name, amount_of(name, amount));
  });
  return needs;
}

std::shared_ptr<const engine::Blueprint> value_of(const Param& param, form::Callback /*form*/) {
  if (!param.value.is_object()) param.refuse(R"(job options, such as {"task": "notify"})");
  auto blueprint = std::make_shared<const engine::Blueprint>(read_blueprint(param.value));
  if (!blueprint->args.starts_with('{')) {
    throw Error(
        fmt::format("the args of '{}' must be an object, to which 'job' is added", param.name));
  }
  return blueprint;
}

void read_option(const Param& param, engine::Options& options) {
  bool is_known = false;
  for_each_job_option([&](const JobOption& option, auto form, auto member) {
    if (is_known || param.name != option.name) return;
    is_known = true;
    if (!param.value.is_null()) *member(options) = value_of(param, form);
  });
  if (is_known) return;
  const std::vector<std::string> known = job_parameters();
  if (!param.value.is_null() || !std::ranges::contains(known, param.name)) {
    refuse_unknown(param.name, known);
  }
}

void check_debounce(const engine::Options& options) {
  if (options.unique_key.empty()) throw Error("'debounce' needs a 'unique_key'");
  if (options.delay || options.at) throw Error("'debounce' takes the place of 'delay' and 'at'");
  const Duration* lifetime = options.expires ? std::get_if<Duration>(&*options.expires) : nullptr;
  if (lifetime != nullptr && *lifetime <= *options.debounce) {
    throw Error("'expires' must be longer than 'debounce', or the job could never start");
  }
}

}  // namespace

void read_call(JsonValue message, Call& call) {
  const auto refuse = [&call](const std::string& cause) {
    if (call.id.empty()) call.id = "null";
    throw Error(Reason::kInvalidRequest, cause);
  };
  if (!message.is_object()) refuse("a call must be a JSON object");
  JsonValue version;
  JsonValue id;
  JsonValue method;
  std::optional<std::string> unknown;
  message.for_each_member([&](std::string_view name, JsonValue value) {
    if (is(name, "jsonrpc")) {
      version = value;
    } else if (is(name, "id")) {
      id = value;
    } else if (is(name, "method")) {
      method = value;
    } else if (is(name, "params")) {
      call.params = value;
    } else {
      unknown = name;
    }
  });
  if (id.present()) {
    if (!(id.is_number() || id.is_string() || id.is_null()) || id.raw().size() > kLongestCallId) {
      refuse("'id' must be a number, null, or a string of at most 4 KiB");
    }
    call.id = id.raw();
  }
  if (!version.is_string() || !is(version.string(), "2.0")) refuse(R"('jsonrpc' must be "2.0")");
  if (!method.is_string()) refuse("'method' must be a string");
  if (unknown) {
    refuse("unknown member " + quoted_name(*unknown) + suggestion(*unknown, {"id", "params"}));
  }
  call.method = method.string();
  if (call.params.is_null() || call.params.is_object()) return;
  if (!call.params.is_array()) refuse("'params' must be an object");
  call.params.for_each_element([](JsonValue) { throw Error("parameters must be named"); });
}

void read_job_request(JsonValue params, JobRequest& request) {
  if (params.is_object()) {
    params.for_each_member([&request](std::string_view name, JsonValue value) {
      const Param param{name, value};
      const bool given = !value.is_null();
      if (is(name, "task")) {
        request.task = param.label();
      } else if (is(name, "args")) {
        request.args = value.raw();
      } else if (given && is(name, "request_id")) {
        request.request_id = param.label();
      } else if (given && is(name, "durable")) {
        request.durable = param.flag();
      } else if (given && is(name, "admit_timeout")) {
        request.admit_timeout = param.seconds();
      } else {
        read_option(param, request.options);
      }
    });
  }
  if (request.task.empty()) throw Error("the parameter 'task' is missing");
  if (request.options.delay && request.options.at) throw Error("give 'delay' or 'at', not both");
  if (request.options.debounce) check_debounce(request.options);
}

engine::Options read_options(JsonValue object) {
  engine::Options options;
  object.for_each_member(
      [&options](std::string_view name, JsonValue value) { read_option({name, value}, options); });
  return options;
}

engine::Blueprint read_blueprint(JsonValue object) {
  JobRequest request;
  read_job_request(object, request);
  const engine::Options& options = request.options;
  if (request.admit_timeout || request.durable == false || options.has_prerequisites() ||
      options.debounce) {
    throw Error(
        "a callback or a schedule is durable, and has no 'after', 'after_finished', 'debounce' or "
        "'admit_timeout'");
  }
  return {std::string(request.task), std::string(request.args), std::string(request.request_id),
          std::move(request.options)};
}

}  // namespace jobmill::protocol
