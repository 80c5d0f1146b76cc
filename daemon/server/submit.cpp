// `run` and `submit`: who may, whether the job is there already, and what it waits for.
#include "base/exec_task.hpp"
#include "base/text.hpp"
#include "protocol/json_object.hpp"
#include "protocol/records.hpp"
#include "server/methods.hpp"

namespace jobmill::server {
namespace {

// The finished jobs among those that a call names.
struct Finished {
  std::map<std::string, std::shared_ptr<const engine::Record>, std::less<>> records;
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

void check_job(const Session& session, const engine::Task& task, std::string_view args,
               const engine::Options& options, std::string_view not_yet) {
  const Service& service = session.service();
  if (task.policy.is_command) {
    const auto command = service.settings.commands.find(task.name);
    if (command != service.settings.commands.end()) {
      commands::fill(command->second, {args, {}, not_yet});
    }
  }
  if (options.cluster) {
    const auto cluster = service.cluster();
    if (!cluster) throw Error("'cluster' needs a cluster section in the daemon's settings");
    if (args.size() + options.cwd.size() > cluster->max_job_bytes) {
      throw Error(Reason::kTooLarge, "a job in the cluster may have " +
                                         format_size(cluster->max_job_bytes) +
                                         " of arguments; pass large data as a file");
    }
  }
  for (const auto& callback : options.callbacks) {
    if (!callback) continue;
    check_job(session, granted_task(session, callback->task, callback->options.cluster),
              callback->args, callback->options, "job.");
  }
}

class Submitter {
 public:
  Submitter(Session& session, const engine::CallTag& call, protocol::JsonValue params,
            bool detaches)
      : session_(session),
        engine_(session.service().engine),
        call_(call),
        params_(params),
        detaches_(detaches) {
    protocol::read_job_request(params, request_);
    durable_ = request_.durable.value_or(detaches);
    if (detaches && !durable_) throw Error("a submitted job is always durable; use `run`");
    if (!durable_ && (request_.options.cluster || !request_.options.unique_key.empty())) {
      throw Error("'cluster' and 'unique_key' need a durable job; use `submit`, or add 'durable'");
    }
  }

  // With `finished` null, asks the store first if it has to.
  void submit(const Finished* finished) {
    if (finished == nullptr && needs_store()) {
      look_up();
      return;
    }
    if (!request_.request_id.empty() && join_by_id(finished)) return;
    engine::Task& task = granted_task(session_, request_.task, request_.options.cluster);
    check_job(session_, task, request_.args, request_.options,
              request_.options.after.empty() ? "" : "after.");
    if (!request_.options.unique_key.empty()) {
      if (engine::Job* holder =
              engine_.table().find_by_key(user(), task.name, request_.options.unique_key)) {
        join(*holder);
        return;
      }
    }
    if (request_.options.has_callbacks()) check_callback_ids(finished);
    engine::Submission submission{user(),
                                  &task,
                                  request_.request_id,
                                  request_.args,
                                  &request_.options,
                                  request_.admit_timeout,
                                  durable_,
                                  detaches_,
                                  &session_,
                                  call_};
    for (const std::string& id : request_.options.after) {
      submission.prerequisites.push_back(prerequisite(id, finished));
    }
    engine_.submit(submission);
  }

 private:
  engine::UserId user() const { return session_.peer().user(); }
  Reply reply() const { return {session_, call_, request_.request_id}; }

  static std::shared_ptr<const engine::Record> record_in(const Finished* finished,
                                                         std::string_view id) {
    if (finished == nullptr) return nullptr;
    const auto found = finished->records.find(id);
    return found != finished->records.end() ? found->second : nullptr;
  }

  // Every id that the call gives to a job or waits for.
  std::vector<std::string_view> named_ids() const {
    std::vector<std::string_view> ids = request_.options.callback_ids();
    ids.insert(ids.end(), request_.options.after.begin(), request_.options.after.end());
    if (!request_.request_id.empty()) ids.push_back(request_.request_id);
    return ids;
  }

  // An id that an earlier call is still asking about is asked about too, to keep their order.
  bool is_in_doubt(std::string_view id) const {
    return session_.ids_in_lookup.contains(id) || (session_.service().store.may_have(user(), id) &&
                                                   engine_.table().find(user(), id) == nullptr);
  }

  bool needs_store() const {
    if (request_.options.after.empty() && !request_.options.has_callbacks()) {
      return !request_.request_id.empty() && is_in_doubt(request_.request_id);
    }
    return std::ranges::any_of(named_ids(),
                               [this](std::string_view id) { return is_in_doubt(id); });
  }

  // Asks for every id, since a job that is in memory now may have finished by then.
  void look_up() const {
    const std::vector<std::string_view> ids = named_ids();
    const Reply answer = reply();
    const auto noted = session_.ids_in_lookup.emplace(request_.request_id);
    answer.read_store(
        [ids = std::set<std::string>(ids.begin(), ids.end()), own = *noted,
         owner = user()](store::Reader& reader) { return find_finished(reader, owner, ids, own); },
        [answer, noted, text = std::string(params_.raw()), detaches = detaches_](
            Session& session, const Finished& found) {
          session.ids_in_lookup.erase(noted);
          if (found.too_large) {
            throw Error(Reason::kTooLarge, "the values of the jobs in 'after' have more than " +
                                               format_size(engine::kMostPrerequisiteBytes));
          }
          Submitter(session, answer.call(), session.service().json.read(text), detaches)
              .submit(&found);
        });
  }

  void require_unused(std::string_view id, const Finished* finished) const {
    if (engine_.table().find(user(), id) != nullptr || record_in(finished, id) != nullptr ||
        engine_.table().is_reserved(user(), id) ||
        engine::GeneratedId::parse(id) >= engine_.next_serial()) {
      throw Error(Reason::kConflict,
                  "the request_id " + quoted_name(id) + " is taken; choose another");
    }
  }

  void check_callback_ids(const Finished* finished) const {
    std::set<std::string_view> seen{request_.request_id};
    for (const std::string_view id : request_.options.callback_ids()) {
      require_unused(id, finished);
      if (!seen.insert(id).second) {
        throw Error(Reason::kConflict, "two jobs cannot both be " + quoted_name(id));
      }
    }
  }

  void require_same(bool is_durable, std::string_view task, std::string_view args) const {
    if (durable_ && is_durable && task == request_.task &&
        protocol::same_value(args, request_.args)) {
      return;
    }
    throw Error(Reason::kConflict,
                "another job has the request_id " + quoted_name(request_.request_id) +
                    "; only a durable job with the same task and arguments may be sent again" +
                    (task == kExecTask ? ", and those of exec include the environment" : ""));
  }

  bool join_by_id(const Finished* finished) const {
    if (engine::Job* job = engine_.table().find(user(), request_.request_id)) {
      require_same(job->durable, job->lane->task->name, job->args());
      join(*job);
      return true;
    }
    if (const auto record = record_in(finished, request_.request_id)) {
      require_same(true, record->task, record->args);
      const protocol::Joining joining = note_join(record->request_id(), *record->options, true);
      if (detaches_) {
        reply().acceptance(*record, record->state, &joining);
      } else if (record->history) {  // only then can it have output
        replay(reply(), *record, 0, ReplayEnd::kWithOutcome);
      } else {
        reply().outcome(*record, record->attempts, record->outcome());
      }
      return true;
    }
    require_unused(request_.request_id, finished);
    return false;
  }

  void join(engine::Job& job) const {
    const bool has_same_args = protocol::same_value(job.args(), request_.args);
    const protocol::Joining joining = note_join(job.request_id(), *job.options, has_same_args);
    detaches_ ? answer_once_accepted(session_, job, reply(), joining)
              : replay_to_outcome(session_, job, reply());
  }

  // The reply to `run` is the outcome, so it hears at once of what is ignored.
  protocol::Joining note_join(const std::string& request_id, const engine::Options& kept,
                              bool has_same_args) const {
    protocol::Joining joining{protocol::differing_options(request_.options, kept)};
    if (!has_same_args) joining.ignored.emplace_back("args");
    if (detaches_ || joining.ignored.empty() || call_.id.empty()) return joining;
    protocol::JsonObject params;
    params.raw("id", call_.id).text("request_id", request_id);
    params.list("ignored", joining.ignored, json_string);
    session_.notify(
        [&](ByteBuffer& out) { protocol::write_notification(out, "joined", params.close()); });
    return joining;
  }

  engine::Prerequisite prerequisite(const std::string& id, const Finished* finished) const {
    if (const engine::Job* job = engine_.table().find(user(), id)) {
      if (durable_ && !job->durable) {
        throw Error("a durable job cannot wait for the attached job " + quoted_name(id));
      }
      return {job->serial};
    }
    const auto record = record_in(finished, id);
    if (record == nullptr) throw unknown_job(id);
    return {record->serial, record->state, record->attempts, {record, &record->value}};
  }

  Session& session_;
  engine::Engine& engine_;
  const engine::CallTag& call_;  // a Submitter lasts for one expression
  const protocol::JsonValue params_;
  const bool detaches_;
  protocol::JobRequest request_;
  bool durable_ = false;
};

}  // namespace

void submit_job(Session& session, const engine::CallTag& call, protocol::JsonValue params,
                bool detaches) {
  Submitter(session, call, params, detaches).submit(nullptr);
}

void answer_once_accepted(Session& session, engine::Job& job, const Reply& reply,
                          const std::optional<protocol::Joining>& joining) {
  const auto accept = [reply, joining](const engine::Job& accepted) {
    reply.acceptance(accepted, accepted.state, joining ? &*joining : nullptr);
  };
  if (job.accepted()) {
    session.service().engine.refresh(job);
    accept(job);
    return;
  }
  session.service().events.listen(job, reply, [reply, accept](const Event& event) {
    event.refusal != nullptr ? reply.error(*event.refusal) : accept(event.job);
    return true;
  });
}

// A job for the cluster needs its task only on the host that runs it.
engine::Task& granted_task(const Session& session, std::string_view name, bool may_be_missing) {
  const Service& service = session.service();
  engine::RequestQueue& queue = service.engine.queue();
  engine::Task* task = queue.find_task(name);
  const bool exists = task != nullptr && task->plugin != nullptr;
  if (!exists && !may_be_missing) {
    service.engine.check_accepting(false);
    std::vector<std::string> names = keys_of(service.supervisor.tasks());
    std::erase_if(names, [&](const std::string& other) {
      return !session.peer().may_run(service.settings, other);
    });
    const std::string hint = suggestion(name, names);
    throw Error(Reason::kUnknownTask, "unknown task " + quoted_name(name) +
                                          (hint.empty() ? "; `jobmill tasks` lists them" : hint));
  }
  if (!session.peer().may_run(service.settings, name)) {
    // A grant of exec would hand over the daemon's account.
    const std::string mend = name == kExecTask
                                 ? "name your program under `commands`, and grant that command"
                                 : fmt::format("grant it under tasks.{}.allow", printable(name));
    throw Error(Reason::kForbidden,
                fmt::format("you may not run {}; the operator can {}", quoted_name(name), mend));
  }
  return task != nullptr ? *task : queue.task(name);
}

}  // namespace jobmill::server
