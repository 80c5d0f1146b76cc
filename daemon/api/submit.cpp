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
  const bool may_have_output = joined.job || record.history;
  if (may_have_output) {
    co_await replay(call, std::move(record), 0, ReplayEnd::kWithOutcome);
  } else {
    call.answer_outcome(record, record.attempts, record.outcome());
  }
}

Routine<> answer_joined(Call& call, Joined joined, bool detaches) {
  return detaches ? answer_submit(call, std::move(joined)) : answer_run(call, std::move(joined));
}

Routine<> submit_after_lookup(Call& call, Question question, std::string params, bool detaches) {
  std::optional<Joined> joined;
  do {
    const FinishedJobs finished = co_await look_up(call, question);
    joined = Submitter(call.caller(), call.service().json.read(params), detaches)
                 .submit(call.tag(), &finished);
    if (!joined) co_return;
    question.joined = joined->unread;
  } while (joined->unread != 0);
  std::string().swap(params);
  co_await answer_joined(call, std::move(*joined), detaches);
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
    if (joined && joined->unread == 0) return answer_joined(call, std::move(*joined), detaches);
    Question question = submitter.question();
    if (joined) question.joined = joined->unread;
    return submit_after_lookup(call, std::move(question), std::string(params.raw()), detaches);
  });
}

}  // namespace jobmill::api
