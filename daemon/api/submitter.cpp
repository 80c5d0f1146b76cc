#include "api/submitter.hpp"

#include "api/lookup.hpp"
#include "base/exec_task.hpp"
#include "base/text.hpp"
#include "protocol/records.hpp"

namespace jobmill::api {

Submitter::Submitter(Caller& caller, protocol::JsonValue params, bool detaches)
    : caller_(caller), engine_(caller.service().engine), detaches_(detaches) {
  protocol::read_job_request(params, request_);
  durable_ = request_.durable.value_or(detaches);
  if (detaches && !durable_) throw Error("a submitted job is always durable; use `run`");
  if (!durable_ && (request_.options.remote || !request_.options.unique_key.empty())) {
    throw Error("'cluster' and 'unique_key' need a durable job; use `submit`, or add 'durable'");
  }
}

std::vector<std::string_view> Submitter::other_ids() const {
  std::vector<std::string_view> ids = request_.options.callback_ids();
  ids.insert(ids.end(), request_.options.after.begin(), request_.options.after.end());
  ids.insert(ids.end(), request_.options.after_finished.begin(),
             request_.options.after_finished.end());
  return ids;
}

Question Submitter::question() const {
  const std::vector<std::string_view> others = other_ids();
  return {.own_id = std::string(request_.request_id),
          .other_ids = {others.begin(), others.end()},
          .wants_values = !durable_};
}

// An id that an earlier call is still asking about is asked about too, to keep their order.
bool Submitter::is_in_doubt(std::string_view id) const {
  if (caller_.ids_in_lookup.contains(id)) return true;
  return caller_.service().store.may_have(user(), id) && !engine_.find(user(), id);
}

bool Submitter::needs_store() const {
  if (!request_.request_id.empty() && is_in_doubt(request_.request_id)) return true;
  if (!request_.options.has_prerequisites() && !request_.options.has_callbacks()) return false;
  return std::ranges::any_of(other_ids(), [this](std::string_view id) { return is_in_doubt(id); });
}

std::optional<Joined> Submitter::submit(const engine::CallTag& tag, const FinishedJobs* finished) {
  finished_ = finished;
  if (!request_.request_id.empty()) {
    if (auto joined = join_by_id()) return joined;
    require_unused(request_.request_id);
  }
  engine::Options& options = request_.options;
  const Gate gate = caller_.service().gate_for(caller_.identity());
  if (!options.unique_key.empty()) {
    if (const auto holder = engine_.find_by_key(user(), request_.task, options.unique_key)) {
      check_permitted(gate, request_.options);
      if (!debounces()) return join(*holder);
      check_permitted(gate, holder->options());  // the new arguments go with these
      if (auto joined = put_off(*holder)) return joined;
      options.after_finished.push_back(holder->request_id());
    }
  }
  if (options.has_callbacks()) check_callback_ids();
  engine::Submission submission{.user = user(),
                                .task = request_.task,
                                .request_id = request_.request_id,
                                .args = request_.args,
                                .options = &options,
                                .tenure = tenure(),
                                .admit_timeout = request_.admit_timeout,
                                .call = tag};
  for (std::size_t place = 0; place < options.prerequisite_count(); ++place) {
    submission.prerequisites.push_back(prerequisite(options.prerequisite_id(place)));
  }
  engine_.submit(gate, caller_.jobs(), submission);
  return std::nullopt;
}

engine::Tenure Submitter::tenure() const {
  if (detaches_) return engine::Tenure::kDetached;
  return durable_ ? engine::Tenure::kDurable : engine::Tenure::kAttached;
}

// A call that joins by its key is held to the same rules as one that makes the job.
void Submitter::check_permitted(const Gate& gate, const engine::Options& options) const {
  engine::for_each_proposal(
      {request_.task, request_.args, options, engine::Proposal::gains_of(options)},
      [&](const engine::Proposal& each) { gate.permit(each, engine_.find_task(each.task)); });
}

const engine::Prerequisite* Submitter::other_finished(std::string_view id) const {
  if (finished_ == nullptr) return nullptr;
  const auto found = finished_->others.find(id);
  return found != finished_->others.end() ? &found->second : nullptr;
}

std::optional<std::string_view> Submitter::args_of(engine::JobView job) const {
  if (!job.args().empty()) return job.args();
  if (finished_ != nullptr && finished_->joined == job.serial()) return finished_->joined_args;
  return std::nullopt;
}

void Submitter::require_unused(std::string_view id) const {
  const bool is_in_use = engine_.find(user(), id) || other_finished(id) != nullptr;
  const bool is_to_come =
      engine_.is_reserved(user(), id) || engine::GeneratedId::parse(id) >= engine_.next_serial();
  if (is_in_use || is_to_come) {
    throw Error(Reason::kConflict,
                "the request_id " + quoted_name(id) + " is taken; choose another");
  }
}

void Submitter::check_callback_ids() const {
  std::set<std::string_view> seen{request_.request_id};
  for (const std::string_view id : request_.options.callback_ids()) {
    require_unused(id);
    if (!seen.insert(id).second) {
      throw Error(Reason::kConflict, "two jobs cannot both be " + quoted_name(id));
    }
  }
}

void Submitter::require_same(bool is_durable, std::string_view task, std::string_view args,
                             const engine::Options& options) const {
  // Later triggers change a debounced job's arguments.
  const bool is_trigger = debounces() && options.unique_key == request_.options.unique_key;
  const bool has_same_args = is_trigger || protocol::same_value(args, request_.args);
  if (durable_ && is_durable && task == request_.task && has_same_args) return;
  throw Error(Reason::kConflict,
              "another job has the request_id " + quoted_name(request_.request_id) +
                  "; only a durable job with the same task and arguments may be sent again" +
                  (task == kExecTask ? ", and those of exec include the environment" : ""));
}

std::optional<Joined> Submitter::join_by_id() const {
  if (const auto job = engine_.find(user(), request_.request_id)) {
    if (const auto args = args_of(*job)) {
      require_same(job->is_durable(), job->task().name, *args, job->options());
    }
    return join(*job);
  }
  const auto record = finished_ != nullptr ? finished_->own : nullptr;
  if (!record) return std::nullopt;
  require_same(true, record->task, record->args, *record->options);
  const bool is_command = engine_.task(record->task).policy.is_command;
  return Joined{
      .record = record,
      .joining = {protocol::differing_options(request_.options, *record->options, is_command)}};
}

Joined Submitter::join(engine::JobView job) const {
  const auto args = args_of(job);
  if (!args) return {.unread = job.serial()};
  Joined joined{.job = job,
                .joining = {protocol::differing_options(request_.options, job.options(),
                                                        job.task().policy.is_command)}};
  if (!protocol::same_value(*args, request_.args)) joined.joining.ignored.emplace_back("args");
  return joined;
}

// Nothing if it is too late for that.
std::optional<Joined> Submitter::put_off(engine::JobView job) {
  if (!job.is_accepted()) return Joined{.unaccepted = job};
  const auto amended = engine_.put_off(job, request_.args, *request_.options.debounce);
  if (!amended) return std::nullopt;
  const bool is_command = amended->job.task().policy.is_command;
  return Joined{.job = amended->job,
                .joining = {protocol::differing_options(request_.options, amended->job.options(),
                                                        is_command)},
                .receipt = amended->receipt};
}

engine::Prerequisite Submitter::prerequisite(const std::string& id) const {
  if (const auto job = engine_.find(user(), id)) {
    if (durable_ && !job->is_durable()) {
      throw Error("a durable job cannot wait for the attached job " + quoted_name(id));
    }
    return {job->serial()};
  }
  const engine::Prerequisite* finished = other_finished(id);
  if (finished == nullptr) throw unknown_job(id);
  return *finished;
}

}  // namespace jobmill::api
