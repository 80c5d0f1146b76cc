#include "api/dispatch.hpp"

#include "api/methods.hpp"
#include "base/invariant.hpp"
#include "base/text.hpp"

namespace jobmill::api {
namespace {

struct MethodEntry {
  Method* plain;
  Method* by_filter = nullptr;  // where the call names no request_id
  const MethodInfo* info = nullptr;
};

// `run` and `submit` are not among them. They mostly need no coroutine, so they start none.
std::map<std::string_view, MethodEntry> join_tables() {
  std::map<std::string_view, MethodEntry> table{
      {"get", {get_job}},
      {"wait", {wait_for_job, wait_for_jobs}},
      {"cancel", {cancel_job, cancel_jobs}},
      {"retry", {retry_job, retry_jobs}},
      {"delete", {delete_job, delete_jobs}},
      {"update", {update_job}},
      {"authenticate", {authenticate}},
      {"job.spawn", {spawn_child}},
      {"job.gather", {gather_children}},
      {"job.outcomes", {list_outcomes}},
      {"job.checkpoint", {set_checkpoint}},
      {"job.last_checkpoint", {get_checkpoint}},
      {"job.progress", {set_progress}},
      {"job.result", {set_result}},
      {"job.fail", {set_failure}},
      {"logs", {replay_logs}},
      {"input", {give_input}},
      {"list", {list_jobs}},
      {"count", {count_jobs}},
      {"watch", {watch_jobs}},
      {"tasks", {list_tasks}},
      {"keys", {list_keys}},
      {"plugins", {list_plugins}},
      {"whoami", {show_identity}},
      {"tokens", {list_tokens}},
      {"tokens.create", {create_token}},
      {"tokens.revoke", {revoke_token}},
      {"tokens.login", {make_login}},
      {"tokens.redeem", {redeem_login}},
      {"tokens.logout", {log_out}},
      {"stats", {show_stats}},
      {"configure", {configure}},
      {"pause", {pause_tasks}},
      {"resume", {resume_tasks}},
      {"workers.add", {add_workers}},
      {"workers.dismiss", {dismiss_workers}},
      {"reload", {reload}},
      {"backup", {send_backup}},
      {"restart", {restart}},
      {"schedules", {list_schedules}},
      {"schedules.set", {set_schedule}},
      {"schedules.remove", {remove_schedule}},
      {"schedules.run", {run_schedule}},
  };
  for (const MethodInfo& info : kMethods) {
    if (info.name != "run" && info.name != "submit") table.at(info.name).info = &info;
  }
  invariant(table.size() + 2 == kMethods.size(), "every method says who may call it");
  return table;
}

const std::map<std::string_view, MethodEntry>& method_table() {
  static const std::map<std::string_view, MethodEntry> table = join_tables();
  return table;
}

Access access_for(const MethodInfo& method, protocol::JsonValue params) {
  if (method.access != Access::kOperatorsIfAnyParameter) return method.access;
  bool has_any = false;
  if (params.is_object()) {
    params.for_each_member(
        [&](std::string_view, protocol::JsonValue value) { has_any |= !value.is_null(); });
  }
  return has_any ? Access::kOperators : Access::kRead;
}

// The one gate for all calls, whichever way they have come.
void check_may_call(const Caller& caller, Access access) {
  const settings::Settings& settings = caller.service().settings;
  if (access == Access::kJobs) {
    run_of(caller);
  } else if (!caller.identity().may_call(settings, access)) {
    throw caller.identity().refusal(settings);
  }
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
  if (caller.cut_off_by()) throw Error(*caller.cut_off_by());
  if (is(method, "run") || is(method, "submit")) {
    if (caller.identity().pass() != nullptr) {
      check_may_call(caller, Access::kOwn);
      caller.service().changes.note_job(caller.identity(), method, params);
    }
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
  const Access access = access_for(*entry.info, params);
  check_may_call(caller, access);
  const bool has_filter = entry.by_filter != nullptr && params["request_id"].is_null();
  Method* const chosen = has_filter ? entry.by_filter : entry.plain;
  Call::start(caller, tag, request_id_in(params), [&](Call& call) {
    call.set_access(access);
    if (entry.info->is_logged && access != Access::kRead) {
      call.log_as(
          ChangeLog::describe(caller.service().settings, caller.identity(), method, params));
    }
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
