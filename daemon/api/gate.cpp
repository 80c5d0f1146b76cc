#include "api/gate.hpp"

#include <fmt/format.h>

#include "base/exec_task.hpp"
#include "base/text.hpp"
#include "protocol/users.hpp"

namespace jobmill::api {

void Gate::permit(const engine::Proposal& job, const engine::TaskInfo* task) const {
  // A job for the cluster needs its task only on the host that runs it.
  const bool is_served = task != nullptr && task->is_served;
  if (!is_served && !job.may_wait_for_task && !job.options.remote) throw unknown_task(job.task);
  require_grant(job.task);
  // Whether a command runs in its job's folder goes by the job's user.
  const bool borrows_operator = identity_.pass() != nullptr && !identity_.is_operator() &&
                                protocol::is_operator(identity_.user());
  if (borrows_operator && !is_steering_ && !job.options.cwd.empty()) {
    throw Error(Reason::kForbidden, "a token of this user may not choose a 'cwd'");
  }
  const bool is_plain = is_served && !task->policy.is_command && !job.options.remote;
  if (is_plain) return;
  settings::check_job(settings_, job);
  if (job.options.remote) check_fits_cluster(job);
}

void Gate::require_grant(std::string_view task) const {
  if (is_steering_ ? identity_.may_steer(settings_, task) : identity_.may_run(settings_, task)) {
    return;
  }
  throw no_grant(task);
}

Error Gate::unknown_task(std::string_view name) const {
  std::vector<std::string> names = keys_of(surroundings_.tasks());
  std::erase_if(names,
                [this](const std::string& other) { return !identity_.may_run(settings_, other); });
  const std::string hint = suggestion(name, names);
  return {Reason::kUnknownTask, "unknown task " + quoted_name(name) +
                                    (hint.empty() ? "; `jobmill tasks` lists them" : hint)};
}

Error Gate::no_grant(std::string_view name) const {
  if (identity_.pass() != nullptr) {
    return {Reason::kForbidden, fmt::format("this token may not run {}; the operator can make one "
                                            "with --task",
                                            quoted_name(name))};
  }
  // A grant of exec would hand over the daemon's account.
  const std::string mend = name == kExecTask
                               ? "name your program under `commands`, and grant that command"
                               : fmt::format("grant it under tasks.{}.allow", printable(name));
  return {Reason::kForbidden,
          fmt::format("you may not run {}; the operator can {}", quoted_name(name), mend)};
}

void Gate::check_fits_cluster(const engine::Proposal& job) const {
  const auto cluster = surroundings_.cluster();
  if (!cluster || job.args.size() + job.options.cwd.size() <= cluster->max_job_bytes) return;
  throw Error(Reason::kTooLarge, "a job in the cluster may have " +
                                     format_size(cluster->max_job_bytes) +
                                     " of arguments; pass large data as a file");
}

}  // namespace jobmill::api
