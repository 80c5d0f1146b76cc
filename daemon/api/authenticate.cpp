// `authenticate`, by which a token takes the place of the connection's own rights, and `whoami`.
#include "api/methods.hpp"
#include "base/json_object.hpp"
#include "protocol/users.hpp"

namespace jobmill::api {
namespace {

Error token_has_ended() {
  return {Reason::kForbidden,
          "the token is wrong, or the run that it was made for has ended; unset JOBMILL_TOKEN to "
          "act as yourself"};
}

void check_may_change(Caller& caller) {
  if (caller.run() || caller.token_use()) {
    throw Error(Reason::kConflict, "this connection has used a token already");
  }
  if (!caller.jobs().has_jobs() && caller.watches == 0 && caller.calls().size() == 1) return;
  throw Error(Reason::kConflict,
              "authenticate before other calls, or once they have been answered");
}

std::string identity_json(const Caller& caller) {
  const Identity& identity = caller.identity();
  const settings::Settings& settings = caller.service().settings;
  std::vector<std::string_view> methods;
  for (const MethodInfo& method : kMethods) {
    const bool may_call = method.access == Access::kJobs
                              ? caller.run().has_value()
                              : identity.may_call(settings, method.access);
    if (may_call) methods.push_back(method.name);
  }
  JsonObject object;
  object.text("user", protocol::user_name(identity.user()));
  object.text("role", name_of(identity.role(settings)));
  if (const Pass* const pass = identity.pass()) {
    object.text("token", pass->name).list("tasks", pass->tasks, json_string);
  }
  return object.list("methods", methods, json_string).close();
}

// If it is refused, so is every later call, since those must not have the old rights.
void use_access_token(Caller& caller, std::string_view secret) {
  const std::string hash = AccessTokens::hash_of(secret);
  const AccessTokens::Entry* const entry = caller.service().access_tokens.find(hash);
  if (entry != nullptr) {
    caller.use_token(hash, entry->pass);
    return;
  }
  caller.cut_off("the token is wrong, revoked or expired");
  throw Error(*caller.cut_off_by());
}

}  // namespace

Routine<> show_identity(Call& call, protocol::Params params) {
  params.finish();
  const std::set<engine::UserId> user{call.identity().user()};
  co_await learn_names(call, user);
  call.answer(identity_json(call.caller()));
}

Routine<> authenticate(Call& call, protocol::Params params) {
  Caller& caller = call.caller();
  check_may_change(caller);
  const protocol::JsonValue token = params.object()["token"];
  if (token.is_string() && token.string().starts_with(kAccessTokenStart)) {
    use_access_token(caller, params.require("token").text());
    co_await show_identity(call, std::move(params));
    co_return;
  }
  // Commands run as the daemon's user. Anyone else who has come by a token could use it to make
  // children, which need no grant, so they keep their own rights.
  if (!caller.identity().is_operator()) {
    call.answer(identity_json(caller));
    co_return;
  }
  // Nobody would hear of a refusal, and the calls that follow must not have the old rights.
  if (call.tag().id.empty()) caller.speak_for({}, caller.identity());
  const std::optional<engine::RunId> id =
      call.service().tokens.find(params.require("token").text());
  params.finish();
  const std::optional<engine::Run> run = id ? call.engine().find(*id) : std::nullopt;
  if (!run) throw token_has_ended();
  Identity owner = co_await look_up_identity(call, run->job().user());
  caller.speak_for(*id, std::move(owner));
  call.answer(identity_json(caller));
}

engine::Run run_of(const Caller& caller) {
  if (!caller.run()) {
    throw Error(Reason::kForbidden,
                "only a running job can do this, as the daemon's user and with its JOBMILL_TOKEN");
  }
  const std::optional<engine::Run> run = caller.service().engine.find(*caller.run());
  if (!run) throw token_has_ended();
  return *run;
}

}  // namespace jobmill::api
