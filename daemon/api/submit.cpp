// `run` and `submit`. They wait only to ask the store about an id, or to join a job.
#include "api/answers.hpp"
#include "api/methods.hpp"
#include "api/submitter.hpp"
#include "base/json_object.hpp"

namespace jobmill::api {
namespace {

// The reply to `run` is the outcome, so it hears at once of what is ignored.
void tell_what_is_ignored(Call& call, const std::string& request_id,
                          const protocol::Joining& joining) {
  if (joining.ignored.empty() || call.tag().id.empty()) return;
  JsonObject params;
  params.raw("id", call.tag().id).text("request_id", request_id);
  params.list("ignored", joining.ignored, json_string);
  call.caller().notify("joined", params.close());
}

Routine<> answer_submit(Call& call, Joined joined) {
  if (joined.job) {
    std::optional<protocol::Joining> joining = std::move(joined.joining);
    co_await answer_once_accepted(call, *joined.job, std::move(joining));
  } else {
    call.answer_acceptance(*joined.record, joined.record->state, &joined.joining);
  }
}

Routine<> answer_run(Call& call, Joined joined) {
  engine::Record record = joined.job ? joined.job->record(false) : *joined.record;
  tell_what_is_ignored(call, record.request_id(), joined.joining);
  const bool may_have_output = !is_finished(record.state) || record.history;
  if (may_have_output) {
    co_await replay(call, std::move(record), 0, ReplayEnd::kWithOutcome);
  } else {
    call.answer_outcome(record, record.attempts, record.outcome());
  }
}

Routine<> answer_joined(Call& call, Joined joined, bool detaches) {
  if (joined.receipt != 0) {
    const Caller::Burden burden(call.caller(), joined.job->args_size());
    const engine::Amended amended{*joined.job, joined.receipt};
    engine::Record record = co_await await_amendment(call, amended);
    joined.job.reset();
    joined.record = std::make_shared<const engine::Record>(std::move(record));
  }
  if (detaches) {
    co_await answer_submit(call, std::move(joined));
  } else {
    co_await answer_run(call, std::move(joined));
  }
}

// Or until it is refused.
Routine<> await_acceptance(Call& call, engine::JobView job) {
  if (job.is_parked()) call.say_waiting(call.engine().lack_of_room(job));
  Listening listening(call);
  listening.add(job, [](const Event&) { return true; });
  co_await listening.finish();
}

// What a call that must wait keeps of itself.
struct Delayed {
  std::string params;
  bool detaches = false;
  bool debounces = false;
  Question question;
};

Routine<> submit_later(Call& call, Delayed delayed, std::optional<Joined> joined) {
  // A later trigger that got ahead would lose its arguments to this one.
  std::optional<Caller::Precedence> precedence;
  if (delayed.debounces) precedence.emplace(call.caller());
  do {
    if (joined && joined->unaccepted) co_await await_acceptance(call, *joined->unaccepted);
    if (joined) delayed.question.joined = joined->unread;
    const FinishedJobs finished = co_await look_up(call, delayed.question);
    joined = Submitter(call.caller(), call.service().json.read(delayed.params), delayed.detaches)
                 .submit(call.tag(), &finished);
    if (!joined) co_return;
  } while (!joined->is_final());
  precedence.reset();
  std::string().swap(delayed.params);
  co_await answer_joined(call, std::move(*joined), delayed.detaches);
}

}  // namespace

void submit_job(Caller& caller, const engine::CallTag& tag, protocol::JsonValue params,
                bool detaches) {
  Submitter submitter(caller, params, detaches);
  std::optional<Joined> joined;
  if (!submitter.needs_store()) {
    joined = submitter.submit(tag, nullptr);
    if (!joined) return;
  }
  Call::start(caller, tag, submitter.request_id(), [&](Call& call) {
    if (joined && joined->is_final()) return answer_joined(call, std::move(*joined), detaches);
    Delayed delayed{std::string(params.raw()), detaches, submitter.debounces(),
                    submitter.question()};
    return submit_later(call, std::move(delayed), std::move(joined));
  });
}

}  // namespace jobmill::api
