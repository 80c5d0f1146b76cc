#include "server/methods.hpp"

#include "base/text.hpp"

namespace jobmill::server {
namespace {

struct MethodEntry {
  Method* plain;
  Method* by_filter = nullptr;  // where the call names no request_id
};

const std::map<std::string_view, MethodEntry>& method_table() {
  static const std::map<std::string_view, MethodEntry> table{
      {"get", {get_job}},
      {"wait", {wait_for_job, wait_for_jobs}},
      {"cancel", {cancel_job, cancel_jobs}},
      {"retry", {retry_job, retry_jobs}},
      {"logs", {replay_logs}},
      {"input", {give_input}},
      {"list", {list_jobs}},
      {"watch", {watch_jobs}},
      {"tasks", {list_tasks}},
      {"stats", {show_stats}},
      {"pause", {pause_tasks}},
      {"resume", {resume_tasks}},
      {"configure", {configure}},
      {"workers.add", {add_workers}},
      {"workers.dismiss", {dismiss_workers}},
      {"reload", {reload}},
      {"schedules", {list_schedules}},
      {"schedules.run", {run_schedule}},
  };
  return table;
}

}  // namespace

void call_method(Session& session, const engine::CallTag& call, std::string_view method,
                 protocol::JsonValue params) {
  if (is(method, "run") || is(method, "submit")) {
    submit_job(session, call, params, is(method, "submit"));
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
  Method* chosen =
      entry.by_filter != nullptr && params["request_id"].is_null() ? entry.by_filter : entry.plain;
  protocol::Params named(params);
  const Reply reply(session, call, request_id_in(params));
  reply.attempt([&](Session&) { chosen(session, named, reply); });
}

std::string_view request_id_in(protocol::JsonValue params) {
  const protocol::JsonValue id = params["request_id"];
  return id.is_string() && id.string().size() <= protocol::kLongestName ? id.string() : "";
}

}  // namespace jobmill::server
