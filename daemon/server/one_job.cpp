// The methods that name one job by its request_id.
#include "base/text.hpp"
#include "protocol/records.hpp"
#include "server/methods.hpp"

namespace jobmill::server {
namespace {

constexpr std::size_t kMostWaitingInputs = 16;

// Exactly one of the two is set.
struct Found {
  engine::Job* job = nullptr;
  const engine::Record* record = nullptr;
};

using OnFound = std::function<void(Session&, Found)>;

bool find_unfinished(Session& session, engine::UserId user, const std::string& id,
                     const OnFound& then) {
  engine::Job* job = session.service().engine.table().find(user, id);
  if (job == nullptr) return false;
  session.service().engine.refresh(*job);
  then(session, {job});
  return true;
}

void find_job_of(Session& session, engine::UserId user, const std::string& id, const Reply& reply,
                 const OnFound& then) {
  if (find_unfinished(session, user, id, then)) return;
  reply.read_store([=](store::Reader& reader) { return reader.find(user, id); },
                   [=](Session& open, const std::optional<engine::Record>& record) {
                     if (find_unfinished(open, user, id, then)) return;
                     if (!record) throw unknown_job(id);
                     then(open, {nullptr, &*record});
                   });
}

// The caller if it has such a job, or else the one user who has. `users` have a finished one.
engine::UserId owner_of(Session& session, const std::string& id, std::set<engine::UserId> users) {
  engine::Engine& engine = session.service().engine;
  for (const engine::Lane& lane : engine.queue().lanes()) {
    const engine::UserId user = lane.user->id;
    if (!engine::is_guest(user) && engine.table().find(user, id) != nullptr) users.insert(user);
  }
  if (users.empty()) throw unknown_job(id);
  if (users.contains(session.peer().user())) return session.peer().user();
  if (users.size() == 1) return *users.begin();
  throw Error(Reason::kConflict,
              "several users have a job " + quoted_name(id) + "; name one as 'user'");
}

// Finishes the parameters. An operator's id that is not their own may be anyone's.
void find_job(Session& session, protocol::Params& params, const Reply& reply, const OnFound& then) {
  const std::string id(params.require("request_id").label());
  const auto named = params.user();
  params.finish();
  const engine::UserId user = named.value_or(session.peer().user());
  if (user != session.peer().user()) require_operator(session);
  if (named || !session.peer().is_operator()) {
    find_job_of(session, user, id, reply, then);
  } else if (!find_unfinished(session, user, id, then)) {
    reply.read_store([id](store::Reader& reader) { return reader.users_of(id); },
                     [=](Session& open, const std::set<engine::UserId>& users) {
                       find_job_of(open, owner_of(open, id, users), id, reply, then);
                     });
  }
}

std::string final_record(const Event& event, WallTime now) {
  engine::Record record = event.job.record();
  record.value = event.outcome->value;
  record.finished = now;
  return protocol::record_json(record);
}

}  // namespace

Error unknown_job(std::string_view request_id) {
  return {Reason::kUnknownJob, "there is no job " + quoted_name(request_id) +
                                   "; it may have expired, or been attached and ended"};
}

Instant deadline_in(Session& session, protocol::Params& params) {
  const auto timeout = params.seconds("timeout");
  return timeout ? session.service().engine.now() + *timeout : Instant::max();
}

void answer_from_store(const Reply& reply, engine::UserId user, const std::string& id) {
  reply.read_store([=](store::Reader& reader) { return reader.find(user, id); },
                   [=](Session&, const std::optional<engine::Record>& record) {
                     if (!record) throw unknown_job(id);
                     reply.outcome(*record, record->attempts, record->outcome());
                   });
}

namespace {

void answer_with_outcome(Session& session, engine::Job& job, const Reply& reply, Instant deadline) {
  if (deadline <= session.service().engine.now()) throw timed_out();
  const auto listener = [reply](const Event& event) {
    if (event.refusal != nullptr) reply.error(*event.refusal);
    const auto open = reply.session();
    if (event.outcome == nullptr || !open) return false;
    if (!event.job.durable || !open->is_backed_up()) {
      reply.outcome(event.job, event.job.attempts, *event.outcome);
      return false;
    }
    // Many calls may wait for one large value. The store keeps it until there is room.
    answer_from_store(reply, event.job.lane->user->id, event.job.request_id());
    return false;
  };
  session.service().events.listen(job, reply, listener, deadline);
}

}  // namespace

void get_job(Session& session, protocol::Params& params, const Reply& reply) {
  find_job(session, params, reply, [reply](Session&, Found found) {
    reply.result(protocol::record_json(found.job != nullptr ? found.job->record() : *found.record));
  });
}

void wait_for_job(Session& session, protocol::Params& params, const Reply& reply) {
  const Instant deadline = deadline_in(session, params);
  find_job(session, params, reply, [reply, deadline](Session& open, Found found) {
    if (found.job != nullptr) {
      answer_with_outcome(open, *found.job, reply, deadline);
    } else {
      reply.outcome(*found.record, found.record->attempts, found.record->outcome());
    }
  });
}

void cancel_job(Session& session, protocol::Params& params, const Reply& reply) {
  find_job(session, params, reply, [reply](Session& open, Found found) {
    if (found.job == nullptr) {
      reply.result(protocol::record_json(*found.record));
      return;
    }
    engine::Engine& engine = open.service().engine;
    open.service().events.listen(*found.job, reply, [reply, &engine](const Event& event) {
      if (event.refusal != nullptr) reply.error(*event.refusal);
      if (event.outcome != nullptr) reply.result(final_record(event, engine.wall()));
      return false;
    });
    engine.cancel(*found.job);
  });
}

void retry_job(Session& session, protocol::Params& params, const Reply& reply) {
  find_job(session, params, reply, [reply](Session& open, Found found) {
    if (found.job != nullptr || found.record->state == engine::State::kSucceeded) {
      const engine::State state = found.job != nullptr ? found.job->state : found.record->state;
      throw Error(
          Reason::kConflict,
          fmt::format("only a failed or cancelled job can be retried, and this one's state is {}",
                      name_of(state)));
    }
    granted_task(open, found.record->task, true);
    retry_record(reply, *found.record);
  });
}

void replay_logs(Session& session, protocol::Params& params, const Reply& reply) {
  const auto after = params.get("after_seq");
  const std::uint64_t after_seq = after ? after->integer(0, INT64_MAX) : 0;
  const bool follows = params.flag("follow");
  find_job(session, params, reply, [=](Session&, Found found) {
    const engine::Record record = found.job != nullptr ? found.job->record(false) : *found.record;
    if (!record.durable) {
      throw Error("the output of an attached job goes only to its caller; make the job durable");
    }
    replay(reply, record, after_seq, follows ? ReplayEnd::kWithJob : ReplayEnd::kNow);
  });
}

void give_input(Session& session, protocol::Params& params, const Reply& reply) {
  static std::uint64_t last_receipt = 0;
  const auto data = params.get("data");
  const engine::Input input{data ? data->bytes() : "", params.flag("eof"), ++last_receipt,
                            &session};
  find_job(session, params, reply, [reply, input](Session& open, Found found) {
    if (found.job == nullptr) throw unknown_job(found.record->request_id());
    // Or the input of a call that was refused as a conflict would reach the other job.
    if (found.job->client != &open) {
      throw Error(Reason::kForbidden, "only the connection that runs a job may give it input");
    }
    if (found.job->options->cluster) throw Error("a job in the cluster takes no input");
    if (found.job->details().input.size() >= kMostWaitingInputs) {
      throw Error(Reason::kQueueFull,
                  "the job has not taken its earlier input; wait for those replies");
    }
    const std::size_t bytes = input.bytes.size();
    open.input_bytes += bytes;
    open.service().events.listen(
        *found.job, reply, [&open, reply, bytes, receipt = input.receipt](const Event& event) {
          if (!event.is_last() && event.receipt != receipt) return false;
          open.input_bytes -= bytes;
          event.is_last() ? reply.error(unknown_job(event.job.request_id())) : reply.result("{}");
          return true;
        });
    open.service().engine.give_input(*found.job, input);
  });
}

}  // namespace jobmill::server
