// The methods by which a running job acts on itself. A plugin's calls come through its runner, and
// a command's through the socket.
#include <unistd.h>

#include "api/methods.hpp"
#include "base/json_object.hpp"
#include "protocol/requests.hpp"

namespace jobmill::api {
namespace {

constexpr std::string_view kRunEnds = R"({"run_ends":true})";
constexpr Duration kWhileStoreIsBehind = std::chrono::milliseconds(2);
constexpr std::size_t kLongestMessage = 4 * kKiB;

void check_is_for_child(const protocol::JobRequest& request) {
  const engine::Options& options = request.options;
  const bool names_jobs = !request.request_id.empty() || options.has_prerequisites() ||
                          (options.has_callbacks() && !options.callback_ids().empty());
  if (names_jobs || !options.unique_key.empty() || request.admit_timeout || request.durable) {
    throw Error(
        "a child and its callbacks have no 'request_id', and a child has no 'unique_key', 'after', "
        "'after_finished', 'durable' or 'admit_timeout'");
  }
}

// False if the run is to end instead.
bool spawn(Caller& caller, protocol::JsonValue params, bool may_end_run) {
  protocol::JobRequest request;
  protocol::read_job_request(params, request);
  check_is_for_child(request);
  // The operator's code has chosen it, so it needs no grant.
  static const Identity kOperator(::geteuid());
  return run_of(caller).spawn(caller.service().gate_for(kOperator),
                              {request.task, request.args, &request.options, may_end_run});
}

std::string message_in(const protocol::Param& param) {
  return param.bytes().substr(0, kLongestMessage);
}

}  // namespace

Routine<> spawn_child(Call& call, protocol::Params params) {
  const bool goes_on = spawn(call.caller(), params.object(), true);
  // Until the store has caught up, the parent makes no more.
  const Caller::Precedence precedence(call.caller());
  while (goes_on && run_of(call.caller()).is_ahead_of_store()) {
    co_await pause_for(call, kWhileStoreIsBehind);
  }
  call.answer(goes_on ? "{}" : kRunEnds);
}

void spawn_unanswered(Caller& caller, std::string_view params) {
  try {
    spawn(caller, caller.service().json.read(params), false);
  } catch (const Error& refusal) {
    auto run = caller.service().engine.find(*caller.run());
    if (run) run->spoil({refusal.reason(), std::string("a child was refused: ") + refusal.what()});
  }
}

Routine<> gather_children(Call& call, protocol::Params params) {
  params.finish();
  engine::Run run = run_of(call.caller());
  if (!run.gather()) {
    call.answer(kRunEnds);
    co_return;
  }
  engine::Headcount children = run.children();
  if (run.job().is_durable()) {
    const std::optional<engine::Offspring> stored =
        co_await read_store(call, &store::Reader::offspring, run.job().serial());
    if (stored) children = stored->children;
  }
  JsonObject counts;
  counts.scalar("succeeded", children.succeeded).scalar("failed", children.failed);
  call.answer(counts.scalar("cancelled", children.cancelled).close());
}

Routine<> list_outcomes(Call& call, protocol::Params params) {
  const auto cursor = params.get("cursor");
  params.finish();
  const std::optional<engine::Serial> after =
      cursor ? engine::GeneratedId::parse(cursor->text()) : 0;
  if (!after) cursor->refuse("the cursor of an earlier page");
  const engine::Run run = run_of(call.caller());
  engine::OutcomePage page;
  if (run.job().is_durable()) {
    page =
        co_await read_store(call, &store::Reader::outcomes_of_children, run.job().serial(), *after);
  } else {
    page = run.outcomes(*after);
  }
  JsonObject result;
  result.raw("outcomes", page.list.empty() ? "[]" : page.list.append("]"));
  const bool is_last = page.resume_after == 0;
  result.raw("cursor",
             is_last ? "null" : json_string(engine::GeneratedId(page.resume_after).view()));
  call.answer(result.close());
}

Routine<> set_checkpoint(Call& call, protocol::Params params) {
  const std::string_view data = params.require_json("data");
  params.finish();
  engine::Run run = run_of(call.caller());
  const std::optional<engine::Receipt> receipt = run.checkpoint(data);
  if (receipt.value_or(0) != 0) {
    const Caller::Precedence precedence(call.caller());
    Listening listening(call);
    listening.add(run.job(), [&receipt](const Event& event) {
      return event.type == Event::kStored && event.receipt == receipt;
    });
    co_await listening.finish();
  }
  call.answer(receipt ? "{}" : kRunEnds);
}

Routine<> get_checkpoint(Call& call, protocol::Params params) {
  params.finish();
  const engine::Run run = run_of(call.caller());
  std::string data(run.last_checkpoint());
  const engine::Story* story = run.job().story();
  if (data.empty() && story != nullptr && story->checkpoint_bytes > 0) {
    data = co_await read_store(call, &store::Reader::checkpoint, run.job().serial());
  }
  call.answer(JsonObject().raw("data", data.empty() ? "null" : data).close());
}

Routine<> set_progress(Call& call, protocol::Params params) {
  const double fraction = params.require("fraction").fraction();
  const auto note = params.get("note");
  params.finish();
  run_of(call.caller()).progress({fraction, note ? message_in(*note) : ""});
  call.answer("{}");
  co_return;
}

Routine<> set_result(Call& call, protocol::Params params) {
  const std::string_view value = params.require_json("value");
  params.finish();
  run_of(call.caller()).set_value(value);
  call.answer("{}");
  co_return;
}

Routine<> set_failure(Call& call, protocol::Params params) {
  engine::Failure failure{.message = message_in(params.require("message")),
                          .permanent = params.flag("permanent"),
                          .retry_after = params.seconds("retry_after")};
  params.finish();
  if (failure.permanent && failure.retry_after) {
    throw Error("give 'permanent' or 'retry_after', not both");
  }
  run_of(call.caller()).set_failure(std::move(failure));
  call.answer("{}");
  co_return;
}

}  // namespace jobmill::api
