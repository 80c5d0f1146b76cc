// `run` and `submit`. They wait only to ask the store about an id, or to join a job.
#include "api/answers.hpp"
#include "api/methods.hpp"
#include "api/submitter.hpp"
#include "base/json_object.hpp"

namespace jobmill::api {
namespace {

struct Finished {
  FinishedJobs records;
  bool too_large = false;
};

// Only the job that would be joined keeps its arguments.
Finished find_finished(store::Reader& reader, engine::UserId user, const std::set<std::string>& ids,
                       const std::string& own_id) {
  Finished found;
  std::size_t bytes = 0;
  for (const std::string& id : ids) {
    auto record = reader.find(user, id);
    if (!record) continue;
    if (id != own_id) std::string().swap(record->args);
    bytes += record->value.size();
    if (bytes > engine::kMostPrerequisiteBytes) return {.too_large = true};
    found.records.emplace(id, std::make_shared<const engine::Record>(std::move(*record)));
  }
  return found;
}

// While it lasts, later calls that name the id wait their turn behind this one.
class LookupNote {
 public:
  LookupNote(Caller& caller, const std::string& id)
      : caller_(caller), place_(caller.ids_in_lookup.insert(id)) {}
  LookupNote(const LookupNote&) = delete;
  LookupNote& operator=(const LookupNote&) = delete;
  ~LookupNote() { caller_.ids_in_lookup.erase(place_); }

 private:
  Caller& caller_;
  decltype(Caller::ids_in_lookup)::iterator place_;
};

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

// It asks for every id, since a job that is in memory now may have finished by then.
Routine<Finished> look_up(Call& call, const Submitter& submitter) {
  const std::vector<std::string_view> named = submitter.named_ids();
  const std::set<std::string> ids(named.begin(), named.end());
  const std::string own_id(submitter.request_id());
  const LookupNote note(call.caller(), own_id);
  co_return co_await read_store(call, &find_finished, call.identity().user(), ids, own_id);
}

// `first_reading` lasts only until this waits.
Routine<> submit_after_lookup(Call& call, const Submitter& first_reading, std::string params,
                              bool detaches) {
  Finished finished = co_await look_up(call, first_reading);
  if (finished.too_large) {
    throw Error(Reason::kTooLarge, "the values of the jobs in 'after' have more than " +
                                       format_size(engine::kMostPrerequisiteBytes));
  }
  std::optional<Joined> joined =
      Submitter(call.caller(), call.service().json.read(params), detaches)
          .submit(call.tag(), &finished.records);
  if (!joined) co_return;
  finished.records.clear();
  std::string().swap(params);
  co_await answer_joined(call, std::move(*joined), detaches);
}

}  // namespace

void submit_job(Caller& caller, const engine::CallTag& tag, protocol::JsonValue params,
                bool detaches) {
  Submitter submitter(caller, params, detaches);
  if (submitter.needs_store()) {
    Call::start(caller, tag, submitter.request_id(), [&](Call& call) {
      return submit_after_lookup(call, submitter, std::string(params.raw()), detaches);
    });
  } else if (auto joined = submitter.submit(tag, nullptr)) {
    Call::start(caller, tag, submitter.request_id(),
                [&](Call& call) { return answer_joined(call, std::move(*joined), detaches); });
  }
}

}  // namespace jobmill::api
