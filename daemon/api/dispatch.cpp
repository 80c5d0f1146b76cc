#include "api/dispatch.hpp"

#include "api/methods.hpp"
#include "base/text.hpp"

namespace jobmill::api {
namespace {

// Whatever is open to anyone shows and changes only what is the caller's own.
enum class Access { kAnyone, kJobs, kOperators, kOperatorsIfAnyParameter };

struct MethodEntry {
  Access access;
  Method* plain;
  Method* by_filter = nullptr;  // where the call names no request_id
};

// `run` and `submit` are open to anyone too. They mostly need no coroutine, so they start none.
const std::map<std::string_view, MethodEntry>& method_table() {
  using enum Access;
  static const std::map<std::string_view, MethodEntry> table{
      {"get", {kAnyone, get_job}},
      {"wait", {kAnyone, wait_for_job, wait_for_jobs}},
      {"cancel", {kAnyone, cancel_job, cancel_jobs}},
      {"retry", {kAnyone, retry_job, retry_jobs}},
      {"delete", {kAnyone, delete_job, delete_jobs}},
      {"update", {kAnyone, update_job}},
      {"authenticate", {kAnyone, authenticate}},
      {"job.spawn", {kJobs, spawn_child}},
      {"job.gather", {kJobs, gather_children}},
      {"job.outcomes", {kJobs, list_outcomes}},
      {"job.checkpoint", {kJobs, set_checkpoint}},
      {"job.last_checkpoint", {kJobs, get_checkpoint}},
      {"job.progress", {kJobs, set_progress}},
      {"job.result", {kJobs, set_result}},
      {"job.fail", {kJobs, set_failure}},
      {"logs", {kAnyone, replay_logs}},
      {"input", {kAnyone, give_input}},
      {"list", {kAnyone, list_jobs}},
      {"watch", {kAnyone, watch_jobs}},
      {"tasks", {kAnyone, list_tasks}},
      {"stats", {kAnyone, show_stats}},
      {"configure", {kOperatorsIfAnyParameter, configure}},
      {"pause", {kOperators, pause_tasks}},
      {"resume", {kOperators, resume_tasks}},
      {"workers.add", {kOperators, add_workers}},
      {"workers.dismiss", {kOperators, dismiss_workers}},
      {"reload", {kOperators, reload}},
      {"backup", {kOperators, send_backup}},
      {"restart", {kOperators, restart}},
      {"schedules", {kAnyone, list_schedules}},
      {"schedules.set", {kAnyone, set_schedule}},
      {"schedules.remove", {kAnyone, remove_schedule}},
      {"schedules.run", {kAnyone, run_schedule}},
  };
  return table;
}

bool needs_operator(Access access, protocol::JsonValue params) {
  if (access != Access::kOperatorsIfAnyParameter) return access == Access::kOperators;
  bool has_any = false;
  if (params.is_object()) {
    params.for_each_member(
        [&](std::string_view, protocol::JsonValue value) { has_any |= !value.is_null(); });
  }
  return has_any;
}

// The parameters are read anew afterwards, since they do not last through a wait.
Routine<> call_with_named_user(Call& call, Method* method, std::string name, std::string params) {
  const std::optional<engine::UserId> user = co_await find_user(call, std::move(name));
  const protocol::Params named(call.service().json.read(params), user);
  co_await method(call, named);
}

void start_method(Caller& caller, const engine::CallTag& tag, std::string_view method,
                  protocol::JsonValue params) {
  if (caller.run()) run_of(caller);  // a token ends with its run
  if (is(method, "run") || is(method, "submit")) {
    submit_job(caller, tag, params, is(method, "submit"));
    return;
  }
  const auto found = method_table().find(method);
  if (found == method_table().end()) {
    auto names = keys_of(method_table());
    names.insert(names.end(), {"run", "submit"});
    throw Error(Reason::kUnknownMethod,
                "unknown method " + quoted_name(method) + suggestion(method, names));
  }
  const MethodEntry& entry = found->second;
  if (needs_operator(entry.access, params)) caller.identity().require_operator();
  if (entry.access == Access::kJobs) run_of(caller);
  const bool has_filter = entry.by_filter != nullptr && params["request_id"].is_null();
  Method* const chosen = has_filter ? entry.by_filter : entry.plain;
  Call::start(caller, tag, request_id_in(params), [&](Call& call) {
    const protocol::Param user{"user", params["user"]};
    if (!user.value.is_string()) return chosen(call, protocol::Params(params));
    return call_with_named_user(call, chosen, std::string(user.label()), std::string(params.raw()));
  });
}

void start_later(Caller& caller, const engine::CallTag& tag, std::string_view method,
                 protocol::JsonValue params) {
  caller.hold_back([&caller, id = std::string(tag.id), batch = tag.batch,
                    name = std::string(method),
                    text = std::string(params.present() ? params.raw() : "null")] {
    const protocol::JsonValue kept = caller.service().json.read(text);
    try {
      start_method(caller, {id, batch}, name, kept);
    } catch (const Error& error) {
      Call(caller, {id, batch}, request_id_in(kept)).refuse(error);
    }
  });
}

}  // namespace

void call_method(Caller& caller, const engine::CallTag& tag, std::string_view method,
                 protocol::JsonValue params) {
  if (caller.holds_calls_back()) {
    start_later(caller, tag, method, params);
  } else {
    start_method(caller, tag, method, params);
  }
}

std::string_view request_id_in(protocol::JsonValue params) {
  const protocol::JsonValue id = params["request_id"];
  return id.is_string() && id.string().size() <= protocol::kLongestName ? id.string() : "";
}

}  // namespace jobmill::api
