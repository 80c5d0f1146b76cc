// The methods, by file. base/methods.hpp has the table that says who may call each.
#pragma once

#include "api/events.hpp"
#include "api/waits.hpp"
#include "protocol/params.hpp"

namespace jobmill::api {

// It answers the call or throws Error. The parameters, like a JobView, last only until it waits.
using Method = Routine<>(Call& call, protocol::Params params);

// submit.cpp. `detaches` is the difference between `submit` and `run`.
void submit_job(Caller& caller, const engine::CallTag& tag, protocol::JsonValue params,
                bool detaches);

// one_job.cpp
Method get_job, wait_for_job, cancel_job, update_job, replay_logs, give_input;

// authenticate.cpp
Method authenticate, show_identity;
// The run that the caller speaks for. Throws Error if there is none, or it has ended.
engine::Run run_of(const Caller& caller);

// own_job.cpp
Method spawn_child, gather_children, list_outcomes, set_checkpoint, get_checkpoint, set_progress,
    set_result, set_failure;
// For a parent that does not wait for an answer. A refusal fails its job.
void spawn_unanswered(Caller& caller, std::string_view params);

// many_jobs.cpp
Method list_jobs, count_jobs, watch_jobs, wait_for_jobs, cancel_jobs;

// retry.cpp
Method retry_job, retry_jobs;

// delete.cpp
Method delete_job, delete_jobs;

// control.cpp
Method list_tasks, list_keys, list_plugins, pause_tasks, resume_tasks, reload;
Method list_schedules, set_schedule, remove_schedule, run_schedule;

// token_methods.cpp
Method list_tokens, create_token, revoke_token, make_login, redeem_login, log_out;

// restart.cpp
Method restart;

// sizes.cpp
Method configure, add_workers, dismiss_workers;

// backup.cpp
Method send_backup;

// stats.cpp
Method show_stats;

}  // namespace jobmill::api
