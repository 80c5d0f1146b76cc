// The methods that name one job by its request_id.
#include "api/answers.hpp"
#include "api/lookup.hpp"
#include "api/methods.hpp"
#include "protocol/records.hpp"

namespace jobmill::api {
namespace {

constexpr std::size_t kMostWaitingInputs = 16;

void check_takes_input(const Caller& caller, engine::JobView job) {
  // Or the input of a call that was refused as a conflict would reach the other job.
  if (!caller.jobs().has(job)) {
    throw Error(Reason::kForbidden, "only the connection that runs a job may give it input");
  }
  if (job.options().remote) throw Error("a job in the cluster takes no input");
  if (job.waiting_inputs() >= kMostWaitingInputs) {
    throw Error(Reason::kQueueFull,
                "the job has not taken its earlier input; wait for those replies");
  }
}

// Of a job that has finished without waiting for them.
Routine<> cancel_descendants(Call& call, engine::Serial job) {
  constexpr Duration kBetweenLooks = std::chrono::milliseconds(2);
  engine::Engine& engine = call.engine();
  engine.cancel_descendants(job);
  while (engine.has_unfinished_descendants(job)) {
    if (!engine.storage_error().empty()) throw not_stored(engine.storage_error());
    co_await pause_for(call, kBetweenLooks);
  }
}

}  // namespace

Routine<> get_job(Call& call, protocol::Params params) {
  Found found = co_await find_job(call, params);
  engine::Record record = found.job ? found.job->record() : std::move(*found.record);
  if (found.job) co_await complete(call, record);
  call.answer(protocol::record_json(record));
}

Routine<> wait_for_job(Call& call, protocol::Params params) {
  const Instant deadline = deadline_in(call, params);
  const Found found = co_await find_job(call, params);
  if (found.record) {
    call.answer_outcome(*found.record, found.record->attempts, found.record->outcome());
    co_return;
  }
  if (deadline <= call.engine().now()) throw timed_out();
  const engine::UserId user = found.job->user();
  const std::string request_id = found.job->request_id();
  Listening listening(call);
  listening.add(*found.job, [&call](const Event& event) {
    if (event.refusal != nullptr) call.refuse(*event.refusal);
    if (event.outcome == nullptr) return false;
    // Many calls may wait for one large value. The store keeps it until there is room.
    if (event.job.is_durable() && call.caller().is_backed_up()) return true;
    call.answer_outcome(event.job, event.job.attempts(), *event.outcome);
    return true;
  });
  co_await listening.finish(deadline);
  if (!call.is_answered()) co_await answer_from_store(call, user, request_id);
}

Routine<> cancel_job(Call& call, protocol::Params params) {
  const Found found = co_await find_job(call, params);
  if (found.record) {
    call.service().retries.withdraw({found.record->serial});
    engine::Record finished = *found.record;
    if (call.engine().has_unfinished_descendants(finished.serial)) {
      co_await cancel_descendants(call, finished.serial);
      co_await complete(call, finished);
    }
    call.answer(protocol::record_json(finished));
    co_return;
  }
  engine::Record record;
  Listening listening(call);
  listening.add(*found.job, [&](const Event& event) {
    if (event.refusal != nullptr) call.refuse(*event.refusal);
    if (event.outcome == nullptr) return false;
    record = event.job.record();
    record.value = event.outcome->value;
    record.finished = call.engine().wall();
    // An attached job has no more to wait for, and its caller hears of it at this moment too.
    if (!record.durable) call.answer(protocol::record_json(record));
    return true;
  });
  if (found.job->is_durable()) listening.needs_store();
  call.engine().cancel(*found.job);
  co_await listening.finish();
  if (call.is_answered()) co_return;
  co_await await_cascades(call, record.user);
  co_await complete(call, record);
  call.answer(protocol::record_json(record));
}

Routine<> update_job(Call& call, protocol::Params params) {
  engine::Amendment amendment{.delay = params.seconds("delay")};
  if (const auto priority = params.get("priority")) {
    amendment.priority = priority->integer(INT32_MIN, INT32_MAX);
  }
  if (const auto at = params.get("at")) amendment.at = at->time();
  const std::optional<std::string> args(params.json("args"));
  amendment.args = args;
  if (amendment.delay && amendment.at) throw Error("give 'delay' or 'at', not both");
  const bool changes_any = amendment.priority || amendment.delay || amendment.at || args;
  const Caller::Burden burden(call.caller(), args ? args->size() : 0);
  std::optional<Caller::Precedence> precedence(call.caller());

  const Found found = co_await find_job(call, params);
  if (!changes_any) throw Error("give any of 'priority', 'delay', 'at' and 'args'");
  if (!found.job || !found.job->is_accepted()) {
    throw Error(Reason::kConflict, found.job
                                       ? "the job has not been accepted yet; wait for its reply"
                                       : "the job has finished, so it cannot be updated");
  }
  const Identity& identity = call.identity();
  if (args && found.job->user() != identity.user()) identity.require_operator();
  const Gate gate = call.service().gate_for(identity);
  if (identity.pass() != nullptr) gate.for_steering().require_grant(found.job->task().name);
  const engine::Amended amended = call.engine().amend(gate, *found.job, amendment);
  precedence.reset();
  engine::Record record = co_await await_amendment(call, amended);
  if (args) record.args = *args;
  co_await complete(call, record);
  call.answer(protocol::record_json(record));
}

Routine<> replay_logs(Call& call, protocol::Params params) {
  const auto after = params.get("after_seq");
  const std::uint64_t after_seq = after ? after->integer(0, INT64_MAX) : 0;
  const ReplayEnd end = params.flag("follow") ? ReplayEnd::kWithJob : ReplayEnd::kNow;
  Found found = co_await find_job(call, params);
  engine::Record record = found.job ? found.job->record(false) : std::move(*found.record);
  if (!record.durable) {
    throw Error("the output of an attached job goes only to its caller; make the job durable");
  }
  co_await replay(call, std::move(record), after_seq, end);
}

Routine<> give_input(Call& call, protocol::Params params) {
  static std::uint64_t last_receipt = 0;
  const auto data = params.get("data");
  engine::Input input{data ? data->bytes() : "", params.flag("eof"), ++last_receipt};
  const Found found = co_await find_job(call, params);
  if (found.record) throw unknown_job(found.record->request_id());
  Caller& caller = call.caller();
  check_takes_input(caller, *found.job);

  const std::uint64_t receipt = input.receipt;
  const Caller::Burden burden(caller, input.bytes.size());
  Listening listening(call);
  listening.add(*found.job, [&](const Event& event) {
    if (event.is_last()) {
      call.refuse(unknown_job(event.job.request_id()));
    } else if (event.type == Event::kInputTaken && event.receipt == receipt) {
      call.answer("{}");
    } else {
      return false;
    }
    return true;
  });
  call.engine().give_input(*found.job, std::move(input));
  co_await listening.finish();
}

}  // namespace jobmill::api
