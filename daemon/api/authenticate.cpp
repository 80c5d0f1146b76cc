// `authenticate`: a job's token takes the place of the connection's own rights.
#include "api/methods.hpp"

namespace jobmill::api {
namespace {

Error token_has_ended() {
  return {Reason::kForbidden,
          "the token is wrong, or the run that it was made for has ended; unset JOBMILL_TOKEN to "
          "act as yourself"};
}

void check_may_change(Caller& caller) {
  if (caller.run()) throw Error(Reason::kConflict, "this connection has used a token already");
  if (!caller.jobs().has_jobs() && caller.watches == 0 && caller.calls().size() == 1) return;
  throw Error(Reason::kConflict,
              "authenticate before other calls, or once they have been answered");
}

}  // namespace

Routine<> authenticate(Call& call, protocol::Params params) {
  Caller& caller = call.caller();
  check_may_change(caller);
  // Commands run as the daemon's user. Anyone else who has come by a token could use it to make
  // children, which need no grant, so they keep their own rights.
  if (!caller.identity().is_operator()) {
    call.answer("{}");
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
  call.answer("{}");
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
